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
	// template is the service's, with an image that the engine has. Image is the name to ask for that by.
	template backend.Container
	image    string
	// files is a tar archive of what Compose copied into the template.
	files []byte
	// isStandby is set for a container that waits to be started, and so must not pass for an abandoned clone.
	isStandby bool
}

func (t *target) planClones(ctx context.Context, s *service) (clonePlan, error) {
	if err := s.mayDiffer(); err != nil {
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

// draft is a clone that has been created, and the networks that it has yet to join.
type draft struct {
	id, name  string
	endpoints map[string]*network.EndpointSettings
}

func (p clonePlan) create(ctx context.Context, number int) (draft, error) {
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

	// A create that was given up on could still succeed, and we would not know the container.
	createCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return draft{}, err
	}
	created, err := p.engine.Client.ContainerCreate(createCtx, config, host, first, nil, name)
	if err != nil {
		return draft{}, fmt.Errorf("creating %s: %w", name, err)
	}
	return draft{created.ID, name, endpoints}, nil
}

// finish starts a draft.
func (p clonePlan) finish(ctx context.Context, d draft) error {
	err := p.prepare(ctx, d)
	if err == nil {
		err = p.start(ctx, d.id, p.service.definition.PostStart.Value)
	}
	if err != nil {
		return fmt.Errorf("starting %s: %w", d.name, err)
	}
	return nil
}

// prepare checks the image of a draft, and gives it its other networks and its files.
func (p clonePlan) prepare(ctx context.Context, d draft) error {
	created, err := p.engine.Inspect(ctx, d.id)
	if err != nil {
		return err
	}
	if created.Image != p.template.Image {
		return fmt.Errorf("the tag %s has just moved to another image", p.image)
	}
	for name, endpoint := range d.endpoints {
		if err := p.engine.Client.NetworkConnect(ctx, name, d.id, endpoint); err != nil {
			return err
		}
	}
	if p.files == nil {
		return nil
	}
	return p.engine.Client.CopyToContainer(ctx, d.id, "/", bytes.NewReader(p.files), container.CopyToContainerOptions{})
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
	// Retiring it keeps the kill from passing for someone else's stop.
	done := make(chan error)
	t.engine.Retire(id, func() {
		done <- t.engine.Discard(ctx, id)
	})
	if err := <-done; err != nil && !errdefs.IsNotFound(err) {
		return fmt.Errorf("removing it again: %w", err)
	}
	return nil
}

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
	if p.isStandby {
		delete(config.Labels, backend.CloneLabel)
	}
	if template.Config.Labels[backend.CloneLabel] == "" {
		config.Labels[backend.DeployedLabel] = strconv.FormatInt(template.CreatedAt().Unix(), 10)
	}
	if p.service.unreadable != nil {
		config.Labels[selfContainedLabel] = "true"
	}
	// The engine shows no entrypoint where one was cleared, and would give a clone that names none the image's.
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

// isInherited reports whether a mount is an anonymous volume that Compose carried over when it
// recreated the container. It then mounts it by name, so clones would share it and removal would leave it.
func (s *service) isInherited(m mount.Mount) bool {
	return m.Type == mount.TypeVolume && backend.IsGeneratedName(m.Source) && !slices.Contains(s.definition.Volumes, m.Source)
}

// endpoints keeps how the template is attached to each network, but not its addresses or its own names.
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

// renumber gives links the clone's number. Compose calls a linked container db-2 and shop-db-2 in the second replica of its user.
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
