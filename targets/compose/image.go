package compose

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/containerd/errdefs"

	backend "hpad/internal/backend/docker"
	"hpad/targets"
)

// The containerd image store drops an image when a build takes its tag, even one that containers run.
// Each build has an ID of its own there, also if it changed nothing.

// standInLabel is on a clone whose image stands in for its release's. Its value is the ID of the one, and then that of the other.
const standInLabel = "hpad.stand-in"

// releaseImage returns the ID of the image that the container's release was deployed with.
func releaseImage(c backend.Container) string {
	if original, standsIn := strings.CutPrefix(c.Config.Labels[standInLabel], c.Image+" "); standsIn {
		return original
	}
	return c.Image
}

// hasImageOf reports whether the tag that c was made from still names its image.
func (t *target) hasImageOf(ctx context.Context, c backend.Container) bool {
	tagged, err := t.engine.Client.ImageInspect(ctx, c.Config.Image)
	return err == nil && tagged.ID == c.Image
}

// imageName prefers the tag, which reads better in `docker ps`, unless a pull or a build has moved it.
func (t *target) imageName(ctx context.Context, c backend.Container) string {
	if t.hasImageOf(ctx, c) {
		return c.Config.Image
	}
	return c.Image
}

// withUsableImage returns c if the engine has its image, and otherwise a copy with an image that is the same in all but its ID.
func (t *target) withUsableImage(ctx context.Context, c backend.Container) (backend.Container, error) {
	t.lost = lostImage{}
	// A proxy in front of the engine may allow no call about images, and any other failure shows when a container is created.
	if _, err := t.engine.Client.ImageInspect(ctx, c.Image); !errdefs.IsNotFound(err) {
		return c, nil
	}
	standIn, err := t.findStandIn(ctx, c)
	if err != nil {
		t.lost = lostImage{c.Image, fmt.Errorf("the engine no longer has the image of %s, and %w", c.PlainName(), err)}
		return c, fmt.Errorf("%w: %w", targets.ErrBusy, t.lost.err)
	}
	original := releaseImage(c)
	c = c.Copy()
	c.Image = standIn
	c.Config.Labels[standInLabel] = standIn + " " + original
	return c, nil
}

// lostImage is one for which nothing could stand in when it was last needed.
type lostImage struct {
	id  string
	err error
}

func (t *target) imageNotes(s *service) []targets.Note {
	if t.lost.err == nil || t.lost.id != s.template.Image {
		return nil
	}
	return []targets.Note{{Reason: "ImageGone", Warning: true, Message: "no replica is added: " + t.lost.err.Error()}}
}

// keptTag is the name under which the engine keeps the image of the service's release.
func (t *target) keptTag() string {
	return fmt.Sprintf("hpad-kept:%.128s", t.id.Project+"."+t.id.Service)
}

// keepPause is the time after which the tag is given again, in case someone has removed it.
const keepPause = 10 * time.Minute

// keptImage is the one that last got that tag.
type keptImage struct {
	id string
	at time.Time
}

// keepImage gives the image of c a tag of ours, on an engine that would drop it with its own tag.
func (t *target) keepImage(ctx context.Context, c backend.Container) {
	if !c.MayLoseImage() || (t.kept.id == c.Image && time.Since(t.kept.at) < keepPause) {
		return
	}
	// An image that cannot be tagged is no worse off, and a scale-up that lacks it says so.
	if err := t.engine.Client.ImageTag(ctx, c.Image, t.keptTag()); err == nil || errdefs.IsNotFound(err) || errdefs.IsPermissionDenied(err) {
		t.kept = keptImage{c.Image, time.Now()}
	}
}
