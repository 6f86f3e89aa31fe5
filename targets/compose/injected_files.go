package compose

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"

	backend "hpad/internal/backend/docker"
)

// maxInjectedFile is far above what a Compose file or a variable holds.
const maxInjectedFile = 16 << 20

// injectedFiles packs the template's inline configs and secrets into a tar archive, or returns nil if it has none. It
// reads them from the container, since the variables that Compose made them from are gone.
func (t *target) injectedFiles(ctx context.Context, s *service) ([]byte, error) {
	paths := slices.DeleteFunc(slices.Clone(s.definition.InjectedFiles.Value), func(file string) bool { return isMounted(s.template, file) })
	if s.filesErr != nil {
		// Without the project's files, hpad can still find the secrets by their folder.
		var err error
		if paths, err = t.copiedSecrets(ctx, s.template); err != nil {
			return nil, err
		}
	}
	if len(paths) == 0 {
		return nil, nil
	}
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, file := range paths {
		// A file that the template lacks was added to the project after the template started.
		if err := t.pack(ctx, s.template.ID, file, archive); err != nil && !errdefs.IsNotFound(err) {
			return nil, fmt.Errorf("reading %s from %s: %w", file, s.template.PlainName(), err)
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}

func isMounted(c backend.Container, file string) bool {
	return slices.ContainsFunc(c.Mounts, func(m container.MountPoint) bool { return m.Destination == file })
}

// pack adds one file to the archive under its full path, with its owner and mode.
func (t *target) pack(ctx context.Context, id, file string, archive *tar.Writer) error {
	content, _, err := t.engine.Client.CopyFromContainer(ctx, id, file)
	if err != nil {
		return err
	}
	defer content.Close()
	entries := tar.NewReader(content)
	header, err := entries.Next()
	if err != nil || header.Typeflag != tar.TypeReg {
		return err
	}
	if header.Size > maxInjectedFile {
		return fmt.Errorf("it is larger than the limit of %d MiB", maxInjectedFile>>20)
	}
	header.Name = file
	header.Format = tar.FormatPAX
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(archive, entries, header.Size)
	return err
}
