package docker

import "time"

const (
	// ProvingTime is how long a container must run before the engine's restart policy takes it as started.
	ProvingTime = 10 * time.Second
	// LongRun is a run that no crash loop has.
	LongRun = 5 * time.Minute
)

// IsSteady reports whether a replica has run for long enough to be in no crash loop. EarlierRun is how long it lasted
// before its last crash, and 0 if it had none. A replica that crashed after 20 s is steady once it has run for 40 s.
func IsSteady(run, earlierRun time.Duration) bool {
	return run >= min(max(2*earlierRun, ProvingTime), LongRun)
}
