package docker

import (
	"archive/tar"
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"

	"hpad/internal/policy/composefile"
	"hpad/internal/secret"
	"hpad/internal/text"
)

const (
	shownOutput = 300
	// Secrets are hidden in more than is shown, or the cut could leave half of one.
	keptOutput = 64 << 10
)

// LastOutput returns the end of what a container printed, or "" if its log cannot be read.
func (b *Backend) LastOutput(ctx context.Context, c Container) string {
	log, err := b.Client.ContainerLogs(ctx, c.ID, container.LogsOptions{ShowStdout: true, ShowStderr: true, Tail: "3"})
	if err != nil {
		return ""
	}
	defer log.Close()
	output := text.Tail{Size: keptOutput}
	if c.Config.Tty {
		_, _ = io.Copy(&output, log)
	} else {
		_, _ = stdcopy.StdCopy(&output, &output, log)
	}
	return b.redact(ctx, c.ID, output.String(), nil)
}

// redact returns the end of a container's output without its secrets, which a failing program often
// prints. Env has the extra variables of a hook, whose values are hidden too.
func (b *Backend) redact(ctx context.Context, id, output string, env []string) string {
	c, err := b.Client.ContainerInspect(ctx, id)
	if err != nil {
		return ""
	}
	at := b.FilesOf(c.Config.Labels)
	secrets := slices.AppendSeq(composefile.ValuesAt(at), maps.Values(types.NewMapping(c.Config.Env)))
	secrets = slices.AppendSeq(secrets, maps.Values(types.NewMapping(env)))
	paths := []string{composefile.SecretsDir}
	if service, err := composefile.Load(ctx, at, c.Config.Labels[ServiceLabel], c.Config.Env); err == nil {
		paths = append(paths, service.InjectedFiles.Value...)
	}
	for _, path := range paths {
		secrets = append(secrets, b.contents(ctx, id, path)...)
	}
	if ctx.Err() != nil {
		return "" // some secrets may be unknown
	}
	output = strings.TrimSpace(secret.Hide(output, secrets))
	return output[max(len(output)-shownOutput, 0):]
}

// contents returns the text of each file at or under a container's path, which may be missing.
func (b *Backend) contents(ctx context.Context, id, path string) (texts []string) {
	archive, _, err := b.Client.CopyFromContainer(ctx, id, path)
	if err != nil {
		return nil
	}
	defer archive.Close()
	for files := tar.NewReader(archive); ; {
		if _, err := files.Next(); err != nil {
			return texts
		}
		content, _ := io.ReadAll(io.LimitReader(files, keptOutput)) // Next reports the same error
		texts = append(texts, string(content))
	}
}
