//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"hpad/e2e/internal/lab"
)

// imageWith returns an image that has the labels, each written as in a Dockerfile.
func imageWith(t *testing.T, docker *lab.Docker, labels ...string) string {
	t.Helper()
	tag := "lab/" + uniqueName()
	base := docker.Run(t, "create", lab.Image, "hostname")
	docker.Run(t, "commit", "--change", "LABEL "+strings.Join(labels, " "), base, tag)
	docker.Run(t, "rm", base)
	return tag
}

func TestOnlyTheOwnersLabelsCount(t *testing.T) {
	t.Parallel()
	const spec = "{minReplicas: 2, maxReplicas: 4}"
	p := newProject(t, "")
	image := imageWith(t, p.docker, `hpad.spec="`+spec+`"`, `hpad.on-change.web="touch /ran"`, "hpad.drain=15m", "hpad.requests.cpu=1m", "hpad.clone=true")
	text := strings.Replace(idleService, "IMAGE", image, 1)
	p.write(text)
	p.compose("up", "--detach")
	a := startDiscoveringIn(t, p)
	a.awaitLog(p.name+"/web", "hpad.on-change.web", "hpad.spec", "from its image, which is ignored")
	equal(t, "the policies", a.policies(), "")

	// The owner's label has the very value of the image's.
	p.write(text + "    labels: {hpad.spec: '" + spec + "'}\n")
	p.compose("up", "--detach")
	a.awaitReady(2)
	a.awaitNote("CPURequest", "no cpu request")
	equal(t, "what the image's hook left", p.shellIn(1, "test -e /ran || echo nothing"), "nothing")
	a.awaitOutput("pause web --replicas 1")
	p.awaitOnly("1")
}

func TestAnImageCannotJoinAProject(t *testing.T) {
	t.Parallel()
	p := upProject(t, idleService)
	image := "lab/" + uniqueName()
	p.docker.Run(t, "commit", "--change", `LABEL hpad.spec="{minReplicas: 3, maxReplicas: 4}" com.docker.compose.container-number=2`, p.container(1), image)
	impostor := uniqueName()
	p.docker.Run(t, "run", "--detach", "--name", impostor, image)
	a := startDiscoveringIn(t, p)
	a.awaitLog("container " + impostor + " is ignored")
	equal(t, "the policies", a.policies(), "")
	equal(t, "the count", observe(t, p.service("web")).Count, 1)

	// Compose's own container of that image is a member.
	p.docker.Run(t, "rm", "--force", impostor)
	p.write(strings.Replace(idleService, "IMAGE", image, 1))
	p.compose("up", "--detach")
	equal(t, "the count with that image", observe(t, p.service("web")).Count, 1)
}
