package nomad

import (
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	backend "hpad/internal/backend/nomad"
	"hpad/targets"
)

var (
	start  = time.Date(2026, 3, 12, 20, 0, 0, 0, time.UTC)
	update = &backend.Update{MinHealthyTime: 10 * time.Second, ProgressDeadline: 10 * time.Minute}
	web    = backend.Group{Name: "web", Count: 4, Update: update}
)

func TestWhatKeepsADeploymentFromEnding(t *testing.T) {
	noStrategy := backend.Group{Name: "web", Count: 4}
	for _, c := range []struct {
		group             backend.Group
		members           string
		age               time.Duration
		unplaced, unready int
	}{
		{web, "0r 1r 2r 3r", time.Hour, 0, 0},
		{web, "0r 1r 2l 3s", 0, 2, 0},
		{web, "0u 1f 2d 3r", 0, 0, 3},
		{web, "0r 1r 2r 3n", 0, 0, 0},
		{web, "0r 1r 2r 3n", 2 * time.Minute, 0, 1},
		{noStrategy, "0u 1f 2r", 0, 1, 1},
	} {
		o := findBlocker(backend.Job{}, c.group, group(t, c.members), start.Add(c.age))
		if o.unplaced != c.unplaced || len(o.unready) != c.unready {
			t.Errorf("%s after %s: got %d unplaced and %d unready, want %d and %d", c.members, c.age, o.unplaced, len(o.unready), c.unplaced, c.unready)
		}
	}
}

func TestWhichScaleDownsWouldStick(t *testing.T) {
	mail := blocker{group: backend.Group{Name: "mail", Count: 2, Update: update}, unplaced: 1}
	for _, c := range []struct {
		members string
		others  []blocker
		want    string
	}{
		{"0r 1r 2r 3r", []blocker{mail}, "0-3"},
		{"0r 1r", nil, "3-3"},
		{"0r 1r 2r", nil, "none"},
		{"0r 1r 2r 3u", nil, "none"},
		{"0u 1r 2r 3u", nil, "1-3"},
	} {
		own := group(t, c.members)
		job := backend.Job{Spec: backend.Spec{Groups: []backend.Group{web, mail.group}}}
		v := observation{job: job, state: targets.State{Count: web.Count, Unsafe: unsafeCounts(own, web.Count)}}
		blockers := c.others
		if blockers == nil {
			blockers = []blocker{findBlocker(job, web, own, start)}
		}
		v.deferBlockingScaleDowns(web.Name, own, blockers, "")
		if got := span(v.state.Unsafe); got != c.want || (len(v.state.Notes) == 0) != (got == "none") {
			t.Errorf("%s: got %s and the notes %v, want %s", c.members, got, v.state.Notes, c.want)
		}
	}
}

func TestAStuckDeploymentIsDescribedWithItsGroupDeadlineAndWayOut(t *testing.T) {
	d := &backend.Deployment{ID: "0123456789", Status: api.DeploymentStatusRunning, Deadline: start}
	got := describeStuck(backend.Job{Spec: backend.Spec{Stable: true}, Deployment: d}, []blocker{{group: web, unplaced: 1, cause: "memory ran out on 1 node"}}, "give it submit-job")
	for _, want := range []string{"01234567 ", `group "web"`, "memory ran out", "2026-03-12T20:00:00Z", "make room", "submit-job", "deployment fail 01234567"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}
