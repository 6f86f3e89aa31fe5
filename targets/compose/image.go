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

// The containerd image store drops an image when a build takes its tag, even while containers run it. Each build also gets a new ID
// there, even if nothing changed. So hpad tags the running image to keep it, and looks for an identical substitute if it is gone.

// substituteLabel is on a clone that runs a substitute for its release's image. Its
// value is the substitute's ID, a space, and the original's ID.
const substituteLabel = "hpad.stand-in"

// releaseImage returns the ID of the image that the container's release was deployed with.
func releaseImage(c backend.Container) string {
	if original, isSubstitute := strings.CutPrefix(c.Config.Labels[substituteLabel], c.Image+" "); isSubstitute {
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

// withUsableImage returns c if the engine has its image. Otherwise it returns a copy of c with an image that differs only in its ID.
func (t *target) withUsableImage(ctx context.Context, c backend.Container) (backend.Container, error) {
	t.lost = lostImage{}
	// Only "not found" matters here. A proxy may forbid all calls about images, and any other failure shows when a container is created.
	if _, err := t.engine.Client.ImageInspect(ctx, c.Image); !errdefs.IsNotFound(err) {
		return c, nil
	}
	substitute, err := t.findSubstitute(ctx, c)
	if err != nil {
		t.lost = lostImage{c.Image, fmt.Errorf("the engine no longer has the image of %s, and %w", c.PlainName(), err)}
		return c, fmt.Errorf("%w: %w", targets.ErrBusy, t.lost.err)
	}
	original := releaseImage(c)
	c = c.Copy()
	c.Image = substitute
	c.Config.Labels[substituteLabel] = substitute + " " + original
	return c, nil
}

// lostImage is an image that is gone, and why hpad found no substitute when it last needed one.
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

// retagInterval is how often hpad sets the tag again, in case someone has removed it.
const retagInterval = 10 * time.Minute

// keptImage is the image that last got the keptTag, and when.
type keptImage struct {
	id string
	at time.Time
}

// keepImage gives the image of c a second tag, if the engine would drop the image once its first tag moves.
func (t *target) keepImage(ctx context.Context, c backend.Container) {
	if !c.MayLoseImage() || (t.kept.id == c.Image && time.Since(t.kept.at) < retagInterval) {
		return
	}
	// A failure is not reported here. If the image is gone when a scale-up needs it, the scale-up says so.
	if err := t.engine.Client.ImageTag(ctx, c.Image, t.keptTag()); err == nil || errdefs.IsNotFound(err) || errdefs.IsPermissionDenied(err) {
		t.kept = keptImage{c.Image, time.Now()}
	}
}
