package docker

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"

	"hpad/internal/composefile"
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
	exec, err := b.Client.ContainerExecCreate(ctx, id, container.ExecOptions{
		Cmd: hook.Command, User: hook.User, Privileged: hook.Privileged, WorkingDir: hook.WorkingDir,
		Env:          hook.Environment.ToMapping().Values(),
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

	var output tail
	if _, err := stdcopy.StdCopy(&output, &output, stream.Reader); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	result, err := b.Client.ContainerExecInspect(ctx, exec.ID)
	if err == nil && result.ExitCode != 0 {
		return fmt.Errorf("the hook exited with code %d: %s", result.ExitCode, bytes.TrimSpace(output))
	}
	return err
}

// LastOutput returns the end of what a container printed, or "" if its log cannot be read.
func (b *Backend) LastOutput(ctx context.Context, c Container) string {
	log, err := b.Client.ContainerLogs(ctx, c.ID, container.LogsOptions{ShowStdout: true, ShowStderr: true, Tail: "3"})
	if err != nil {
		return ""
	}
	defer log.Close()
	var output tail
	if c.Config.Tty {
		_, _ = io.Copy(&output, log)
	} else {
		_, _ = stdcopy.StdCopy(&output, &output, log)
	}
	return string(bytes.TrimSpace(output))
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const keep = 300
	*t = append(*t, p...)
	*t = (*t)[max(len(*t)-keep, 0):]
	return len(p), nil
}
