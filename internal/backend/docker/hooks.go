package docker

import (
	"cmp"
	"context"
	"fmt"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"

	"hpad/internal/policy/composefile"
	"hpad/internal/text"
)

// RunHooks runs commands inside a container, one after another, until one fails.
func (b *Backend) RunHooks(ctx context.Context, id string, hooks []composefile.Hook) error {
	for _, hook := range hooks {
		if err := b.runHook(ctx, id, hook); err != nil {
			return err
		}
	}
	return nil
}

func (b *Backend) runHook(ctx context.Context, id string, hook composefile.Hook) error {
	env := hook.Environment.ToMapping().Values()
	exec, err := b.Client.ContainerExecCreate(ctx, id, container.ExecOptions{
		Cmd: hook.Command, User: hook.User, Privileged: hook.Privileged, WorkingDir: hook.WorkingDir, Env: env,
		AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return err
	}
	stream, err := b.Client.ContainerExecAttach(ctx, exec.ID, container.ExecAttachOptions{})
	if err != nil {
		return err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()

	output := text.Tail{Size: keptOutput}
	if _, err := stdcopy.StdCopy(&output, &output, stream.Reader); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	result, err := b.Client.ContainerExecInspect(ctx, exec.ID)
	if err == nil && result.ExitCode != 0 {
		return fmt.Errorf("the hook exited with code %d: %s", result.ExitCode, b.redact(ctx, id, output.String(), env))
	}
	return err
}
