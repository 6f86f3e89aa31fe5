// Package history keeps each target's syncs on the agent's own disk, and thins them as they age.
//
// Each target has a folder of segments, and each segment has a line of JSON for each sync:
//
//	v1/3f9a…/2026-03-14T09.jsonl      the present hour, to which the Recorder appends
//	v1/3f9a…/2026-03-14T08.jsonl.gz   an hour that is over, with every sync
//	v1/3f9a…/2026-03-12.jsonl.gz      a day that ended over a day ago, thinned
//
// The files are the only index, so the agent's memory does not grow with them. A line may be stored twice, as after a crash
// or a copy from another agent. Readers drop the repeats, so any step here can be cut short and done again.
package history
