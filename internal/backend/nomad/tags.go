package nomad

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"
)

const (
	// defaultTagReleases is as many earlier releases as Nomad keeps of a job that is never scaled.
	defaultTagReleases = defaultTrackedVersions - 1

	tagPrefix = "hpad-release-"
	// Tagging must leave most of a scale's time to the scale.
	tagTimeout = 3 * time.Second
	// tagRetryInterval is how long hpad waits after a failure before it tags again, unless a scale comes first.
	tagRetryInterval = time.Minute
)

// tagAttempt is the last change of a job's tags.
type tagAttempt struct {
	at  time.Time
	err error
}

// Tagging says whether hpad tags a job's releases, and whether that works.
type Tagging struct {
	// On is set if releases are tagged, and Configured if the agent's settings say so.
	On, Configured bool
	// Err is why the last change of tags failed.
	Err error
}

// Tagging reports on the job's tags.
func (t *Tracker) Tagging() Tagging {
	return Tagging{On: t.backend.keptReleases() > 0, Configured: value(t.backend.tagReleases) > 0, Err: value(t.tagging.Load()).err}
}

func (b *Backend) keptReleases() int {
	if b.tagReleases == nil {
		return defaultTagReleases
	}
	return *b.tagReleases
}

// CopiedTags returns a tag's name once for each version that only inherited the tag. A scale
// copies the current version's tag, and Nomad never drops a tagged version.
func (h History) CopiedTags() (names []string) {
	seen := map[string]bool{}
	for _, v := range h.Versions {
		if v.Tag != "" && seen[v.Tag] {
			names = append(names, v.Tag)
		}
		seen[v.Tag] = true
	}
	return names
}

// tagChanges returns the versions to tag, so that each of the last few releases keeps one, and the names to untag.
// The current release needs no tag, and a stopped job must have none of hpad's, or Nomad would never collect it.
func (j Job) tagChanges(kept int) (add []Version, remove []string) {
	h := j.History
	// If a version loses its tag during its deployment, Nomad treats the job as changed, and auto_revert may revert it.
	if j.Deployment.IsOpen() && j.autoReverts() && j.tag != "" {
		remove = slices.DeleteFunc(h.CopiedTags(), func(name string) bool { return name == j.tag })
	} else {
		remove = h.CopiedTags()
	}

	lastRelease := 0
	for _, v := range h.Versions {
		isKept := v.Release <= kept && !j.Stopped
		if isKept && v.Release > lastRelease && !v.Stopped && !h.isTagged(v.Release) {
			add = append(add, v)
			lastRelease = v.Release
		}
		if !isKept && v.Tag == fmt.Sprint(tagPrefix, v.Number) {
			remove = append(remove, v.Tag)
		}
	}
	return add, remove
}

// TidyTags removes the tags that are no longer wanted. It adds tags only if Nomad is about to
// drop the previous release, since a job that is not scaled needs none.
func (t *Tracker) TidyTags(ctx context.Context, job Job) {
	add, remove := job.tagChanges(t.backend.keptReleases())
	_, _, isExpiring := job.History.ExpiringRelease()
	last := value(t.tagging.Load())
	isDue := len(remove) > 0 || (isExpiring && len(add) > 0)
	if !isDue || (last.err != nil && time.Since(last.at) < tagRetryInterval) {
		return
	}
	unlock, err := t.lockWrites(ctx)
	if err != nil {
		return
	}
	defer unlock()
	defer t.writes.Add(1)
	t.retag(ctx, job)
}

// retag brings the job's tags up to date. The caller holds the lock on writes.
func (t *Tracker) retag(ctx context.Context, job Job) {
	var err error
	if add, remove := job.tagChanges(t.backend.keptReleases()); len(add)+len(remove) > 0 {
		err = t.changeTags(ctx, job)
	}
	switch statusOf(err) {
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		err = errors.New("version tags came with Nomad 1.9")
	case http.StatusForbidden:
		err = explainForbidden(err, "tag-job-version (before Nomad 1.11.2, submit-job)", t.id.Namespace)
	}
	t.tagging.Store(&tagAttempt{time.Now(), err})
}

func (t *Tracker) changeTags(ctx context.Context, job Job) (err error) {
	ctx, cancel := context.WithTimeout(ctx, tagTimeout)
	defer cancel()
	// Nomad untags the newest version that has the name. With an outdated list, hpad
	// could untag once too often and remove the user's own tag.
	if job.History.Versions, err = t.fetchVersions(ctx); err != nil {
		return err
	}
	add, remove := job.tagChanges(t.backend.keptReleases())
	jobs := t.backend.client.Jobs()
	options := write(ctx, t.id.Namespace)
	// Tags are added first, since each untagged version pushes the oldest version out of the history.
	for _, v := range add {
		if _, err := jobs.TagVersion(t.id.Name, v.Number, fmt.Sprint(tagPrefix, v.Number), "kept by hpad for `nomad job revert`", options); err != nil {
			return err
		}
	}
	for _, name := range remove {
		if _, err := jobs.UntagVersion(t.id.Name, url.PathEscape(name), options); err != nil {
			return err
		}
	}
	return nil
}
