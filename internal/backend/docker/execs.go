package docker

import (
	"context"
	"net/url"
	"path"
	"slices"

	"hpad/internal/policy/composefile"
)

// RunsHook reports whether one of the hooks is being run inside a container. A command that cannot be inspected has ended.
func (b *Backend) RunsHook(ctx context.Context, c Container, hooks []composefile.Hook) bool {
	return len(hooks) > 0 && slices.ContainsFunc(c.ExecIDs, func(id string) bool {
		// The client's own type leaves the command out.
		var exec struct {
			Running       bool
			ProcessConfig struct {
				Entrypoint string
				Arguments  []string
			}
		}
		if err := b.Client.get(ctx, url.URL{Path: path.Join(newestPrefix, "exec", id, "json")}, &exec); err != nil || !exec.Running {
			return false
		}
		command := append([]string{exec.ProcessConfig.Entrypoint}, exec.ProcessConfig.Arguments...)
		return slices.ContainsFunc(hooks, func(hook composefile.Hook) bool { return slices.Equal(hook.Command, command) })
	})
}
