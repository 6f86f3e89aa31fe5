package compose

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"

	backend "hpad/internal/backend/docker"
	"hpad/internal/policy/composefile"
	"hpad/targets"
)

// clonePlan is what all the clones of one step have in common.
type clonePlan struct {
	*target
	service *service
	// template is the service's template, with an image that the engine has. Image is the tag or ID by which to ask for that image.
	template backend.Container
	image    string
	// files is a tar archive of what Compose copied into the template.
	files []byte
	// staysStopped is set for a container that is created now and started later. It gets no clone label, or it would be removed as abandoned.
	staysStopped bool
}

func (t *target) planClones(ctx context.Context, s *service) (clonePlan, error) {
	if err := s.cloneMismatch(); err != nil {
		return clonePlan{}, fmt.Errorf("%w: a clone may differ from its service: %w", targets.ErrBusy, err)
	}
	template, err := t.withUsableImage(ctx, s.template)
	if err != nil {
		return clonePlan{}, err
	}
	t.keepImage(ctx, template)
	plan := clonePlan{target: t, service: s, template: template, image: t.imageName(ctx, template)}
	plan.files, err = t.injectedFiles(ctx, s)
	return plan, err
}

// newClone is a clone that has been created but not started, with the networks that it has yet to join.
type newClone struct {
	id, name  string
	endpoints map[string]*network.EndpointSettings
}

func (p clonePlan) create(ctx context.Context, number int) (newClone, error) {
	prefix, _ := namePrefix(p.template)
	name := prefix + strconv.Itoa(number)
	config := p.config(number)
	host := p.hostConfig()
	endpoints := p.endpoints(name, number)
	// Older engines take one network at creation.
	first := &network.NetworkingConfig{EndpointsConfig: map[string]*network.EndpointSettings{}}
	if primary := host.NetworkMode.NetworkName(); endpoints[primary] != nil {
		first.EndpointsConfig[primary] = endpoints[primary]
		delete(endpoints, primary)
	}

	// The create outlives ctx. A cancelled create could still succeed, and hpad would not learn the container's ID.
	createCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return newClone{}, err
	}
	created, err := p.engine.Client.ContainerCreate(createCtx, config, host, first, nil, name)
	if err != nil {
		return newClone{}, fmt.Errorf("creating %s: %w", name, err)
	}
	return newClone{created.ID, name, endpoints}, nil
}

// finish prepares a new clone and starts it.
func (p clonePlan) finish(ctx context.Context, clone newClone) error {
	err := p.prepare(ctx, clone)
	if err == nil {
		err = p.start(ctx, clone.id, p.service.definition.PostStart.Value)
	}
	if err != nil {
		return fmt.Errorf("starting %s: %w", clone.name, err)
	}
	return nil
}

// prepare checks the image of a new clone, connects it to its other networks, and copies its files in.
func (p clonePlan) prepare(ctx context.Context, clone newClone) error {
	created, err := p.engine.Inspect(ctx, clone.id)
	if err != nil {
		return err
	}
	if created.Image != p.template.Image {
		return fmt.Errorf("the tag %s has just moved to another image", p.image)
	}
	for name, endpoint := range clone.endpoints {
		if err := p.engine.Client.NetworkConnect(ctx, name, clone.id, endpoint); err != nil {
			return err
		}
	}
	if p.files == nil {
		return nil
	}
	return p.engine.Client.CopyToContainer(ctx, clone.id, "/", bytes.NewReader(p.files), container.CopyToContainerOptions{})
}

func (t *target) start(ctx context.Context, id string, postStart []composefile.Hook) error {
	if err := t.engine.Client.ContainerStart(ctx, id, container.StartOptions{}); err != nil {
		return err
	}
	if err := t.engine.RunHooks(ctx, id, postStart); err != nil {
		return fmt.Errorf("post_start: %w", err)
	}
	return nil
}

const cleanupTimeout = 30 * time.Second

// discard removes a clone that never served, even after ctx has ended.
func (t *target) discard(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	// While the container is retiring, hpad does not mistake its own kill for someone else's stop.
	done := make(chan error)
	t.engine.Retire(id, func() {
		done <- t.engine.Discard(ctx, id)
	})
	if err := <-done; err != nil && !errdefs.IsNotFound(err) {
		return fmt.Errorf("removing it again: %w", err)
	}
	return nil
}

// config copies the template's settings, with the clone's own number and labels, and without what the engine filled in.
func (p clonePlan) config(number int) *container.Config {
	template := p.template
	config := *template.Config
	config.Image = p.image
	config.Labels = maps.Clone(config.Labels)
	config.Labels[backend.NumberLabel] = strconv.Itoa(number)
	config.Labels[backend.CloneLabel] = template.Image
	if p.service.proven[releaseOf(template)] {
		config.Labels[provenLabel] = template.Image
	}
	delete(config.Labels, backend.ReplaceLabel)
	if p.staysStopped {
		delete(config.Labels, backend.CloneLabel)
	}
	if !isClone(template) {
		config.Labels[backend.DeployedLabel] = strconv.FormatInt(template.CreatedAt().Unix(), 10)
	}
	if p.service.filesErr != nil {
		config.Labels[selfContainedLabel] = "true"
	}
	// The engine shows a cleared entrypoint as nil, but a clone created with nil would get the image's entrypoint.
	if config.Entrypoint == nil {
		config.Entrypoint = []string{""}
	}
	if config.Hostname == shortID(template) || template.HostConfig.UTSMode.IsHost() {
		config.Hostname = ""
	}
	// The engine fills these in, and then refuses them beside another container's network.
	if template.HostConfig.NetworkMode.IsContainer() {
		config.Hostname = ""
		config.Domainname = ""
		config.ExposedPorts = nil
	}
	return &config
}

func (p clonePlan) hostConfig() *container.HostConfig {
	host := *p.template.HostConfig
	host.Mounts = slices.Clone(host.Mounts)
	for i, m := range host.Mounts {
		if p.service.isInherited(m) {
			host.Mounts[i].Source = ""
		}
	}
	return &host
}

// isInherited reports whether a mount is an anonymous volume that Compose carried over when it recreated the container. Compose
// mounts such a volume by name, so clones would share it, and removing the container would leave it behind.
func (s *service) isInherited(m mount.Mount) bool {
	return m.Type == mount.TypeVolume && backend.IsGeneratedName(m.Source) && !slices.Contains(s.definition.Volumes, m.Source)
}

// endpoints copies the template's network settings, without its addresses and its own names.
func (p clonePlan) endpoints(name string, number int) map[string]*network.EndpointSettings {
	template := p.template
	endpoints := map[string]*network.EndpointSettings{}
	for networkName, e := range template.NetworkSettings.Networks {
		if !container.NetworkMode(networkName).IsUserDefined() {
			continue
		}
		aliases := slices.DeleteFunc(slices.Clone(e.Aliases), func(alias string) bool {
			return alias == shortID(template) || alias == finalName(template)
		})
		endpoints[networkName] = &network.EndpointSettings{
			Aliases: append([]string{name}, aliases...), Links: p.renumber(e.Links, number), DriverOpts: e.DriverOpts, GwPriority: e.GwPriority,
		}
		if e.IPAMConfig != nil && len(e.IPAMConfig.LinkLocalIPs) > 0 {
			endpoints[networkName].IPAMConfig = &network.EndpointIPAMConfig{LinkLocalIPs: e.IPAMConfig.LinkLocalIPs}
		}
	}
	return endpoints
}

// renumber puts the clone's number into its links. In a service's second replica, Compose names a linked container db-2 and shop-db-2.
func (p clonePlan) renumber(links []string, number int) []string {
	renumbered := slices.Clone(links)
	for long, link := range links {
		linked, alias, _ := strings.Cut(link, ":")
		alias, hasProject := strings.CutPrefix(alias, p.id.Project+"-")
		service, hasNumber := strings.CutSuffix(alias, "-"+strconv.Itoa(p.template.Number()))
		if short := slices.Index(links, linked+":"+alias); hasProject && hasNumber && short >= 0 {
			renumbered[short] = fmt.Sprintf("%s:%s-%d", linked, service, number)
			renumbered[long] = fmt.Sprintf("%s:%s-%s-%d", linked, p.id.Project, service, number)
		}
	}
	return renumbered
}

func shortID(c backend.Container) string { return fmt.Sprintf("%.12s", c.ID) }
