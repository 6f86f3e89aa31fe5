package nomad

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	// defaultTrackedVersions is that of the servers' job_tracked_versions, which only an operator's token may read.
	defaultTrackedVersions = 6
	fadingNotice           = 2

	tagPrefix = "hpad-release-"
	// Tagging must leave most of a scale's time to the scale.
	tagTimeout = 3 * time.Second
)

// Fading returns the last version of the release before the current one, if only a few more versions
// of the job will push it out of Nomad's history, and how many.
func (h History) Fading() (last Version, left int, found bool) {
	untagged := slices.DeleteFunc(slices.Clone(h.Versions), func(v Version) bool { return v.Tag != "" })
	i := slices.IndexFunc(untagged, func(v Version) bool { return v.Release == 1 && !v.Stopped })
	if i < 0 || h.isTagged(1) {
		return last, 0, false
	}
	// Servers that keep more than the default show how many only once they have dropped one.
	if len(untagged) > defaultTrackedVersions && h.isWhole() {
		return last, 0, false
	}
	left = max(len(untagged), defaultTrackedVersions) - i
	return untagged[i], left, left <= fadingNotice
}

func (h History) isTagged(release int) bool {
	return slices.ContainsFunc(h.Versions, func(v Version) bool { return v.Release == release && v.Tag != "" })
}

// Tagging reports whether releases are tagged before each scale, and why that last failed.
func (t *Tracker) Tagging() (on bool, err error) {
	return t.backend.tagReleases > 0, value(t.tagErr.Load())
}

// tagReleases keeps a version of each recent release from being pushed out by scales. It leaves the current
// release alone: that has a version as long as it is current, and a scale would copy its tag to each new one.
func (t *Tracker) tagReleases(ctx context.Context, h History) error {
	ctx, cancel := context.WithTimeout(ctx, tagTimeout)
	defer cancel()
	jobs, options := t.backend.client.Jobs(), write(ctx, t.id.Namespace)
	tagged := 0
	for _, v := range h.Versions {
		var err error
		switch isRecent := v.Release <= t.backend.tagReleases; {
		case isRecent && v.Release > tagged && !v.Stopped && !h.isTagged(v.Release):
			_, err = jobs.TagVersion(t.id.Name, v.Number, fmt.Sprint(tagPrefix, v.Number), "kept by hpad for `nomad job revert`", options)
			tagged = v.Release
		case !isRecent && strings.HasPrefix(v.Tag, tagPrefix):
			_, err = jobs.UntagVersion(t.id.Name, v.Tag, options)
		}
		if status := statusOf(err); status == http.StatusNotFound || status == http.StatusMethodNotAllowed {
			return errors.New("version tags came with Nomad 1.9")
		}
		if err != nil {
			return explain(err, "submit-job", t.id.Namespace)
		}
	}
	return nil
}
