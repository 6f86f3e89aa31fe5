// Package analysis has the tools that run a policy offline, with no agent and no target.
//
// Package demand reads or makes a load, and simulate runs policies on it.
package analysis
