package compose

import (
	"fmt"
	"time"
)

const (
	firstRetryDelay   = 10 * time.Second
	longestRetryDelay = 5 * time.Minute
)

// retry spaces out starts that keep failing, as the kubelet does: 10 s, 20 s and so on, up to 5 minutes.
type retry struct {
	release release
	delay   time.Duration
	due     time.Time
	cause   error
}

// failed puts the next try off. The delay starts afresh with another release, or once nothing has failed for a while.
func (r *retry) failed(of release, cause error) {
	if of != r.release || time.Since(r.due) > 2*longestRetryDelay {
		r.delay = 0
	}
	delay := min(max(2*r.delay, firstRetryDelay), longestRetryDelay)
	*r = retry{release: of, delay: delay, due: time.Now().Add(delay), cause: cause}
}

// wait says why no container of the release may be started yet, and is "" if one may.
func (r *retry) wait(of release) string {
	if of != r.release || !time.Now().Before(r.due) {
		return ""
	}
	return fmt.Sprintf("%v; the next try is at %s", r.cause, r.due.Local().Format(time.TimeOnly))
}
