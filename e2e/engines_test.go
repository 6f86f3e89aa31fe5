//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/targets"
)

// Podman's limits, for the tests that it cannot run.
const (
	noPruneEvent = "it has no event for a prune, which then passes for `docker compose down`"
	noCopyEvent  = "it has no event for a copy, so only the files show what Compose gave a container"
)

func TestACloneHasItsOwnVolumesAndPortAndNoOtherNetwork(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	tag := "lab/" + p.name + ":1"
	p.docker.ImportWithVolume(t, tag, "/data")
	p.write(strings.Replace(idleService, "IMAGE", tag, 1) + "    volumes: [/scratch]\n    ports: ['8080']\n    networks: [back]\nnetworks: {back: {internal: true}}\n")
	p.compose("up", "--detach")
	p.shellIn(1, "touch /data/own /scratch/own")
	p.service("web").scale(2)
	equal(t, "the clone's files", p.shellIn(2, "echo /data/* /scratch/*"), "/data/* /scratch/*")
	equal(t, "the clone's networks", p.inspect(2, "{{range $name, $_ := .NetworkSettings.Networks}}{{$name}} {{end}}"), p.name+"_back")
}

// upOwnImage starts a service on an image that no other test has.
func upOwnImage(t *testing.T) (p *project, tag string) {
	t.Helper()
	p = newProject(t, "")
	tag = "lab/" + p.name + ":1"
	p.docker.Import(t, tag)
	p.write(strings.Replace(idleService, "IMAGE", tag, 1))
	p.compose("up", "--detach")
	return p, tag
}

func TestARebuildThatChangesNothingStopsNoScaleUp(t *testing.T) {
	t.Parallel()
	p, tag := upOwnImage(t)
	p.shellIn(1, "touch /own")
	p.docker.Import(t, tag)
	p.service("web").scale(2)
	equal(t, "the clone's files", p.shellIn(2, "test -e /own || echo fresh"), "fresh")

	// The next agent takes both replicas for one release, and a build with changes takes no image away.
	p.docker.ImportProgram(t, lab.Program{Tag: tag, Name: "workload", Dirs: []string{"next"}})
	s := p.service("web")
	equal(t, "a wait for a rollout", strings.Contains(observe(t, s).Busy, "mix"), false)
	s.scale(3)
	equal(t, "the release", p.shellIn(3, "test -e /next || echo old"), "old")
}

func TestALostImageIsNotReplacedByAnotherRelease(t *testing.T) {
	t.Parallel()
	if lab.ChosenEngine() != lab.Containerd {
		t.Skip("only the containerd image store drops an image that a container runs")
	}
	p, tag := upOwnImage(t)
	p.docker.ImportProgram(t, lab.Program{Tag: tag, Name: "workload", Dirs: []string{"next"}})
	s := p.service("web")
	awaitRefusal := func(words ...string) {
		t.Helper()
		lab.Await(t, "the scale-up to be held", func() error {
			if _, err := s.tryScale(2); !errors.Is(err, targets.ErrBusy) || !hasAll(err.Error(), words...) {
				return fmt.Errorf("it gave %w", err)
			}
			return nil
		})
	}
	awaitRefusal("no longer has the image", "the file /next", "docker compose up -d")
	equal(t, "a warning", s.note("ImageGone").Warning, true)
	p.docker.Run(t, "rmi", "--force", tag)
	awaitRefusal("no image is named " + tag)
	equal(t, "the containers", p.numbers("--all"), "1")
}
