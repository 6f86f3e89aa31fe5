package discovery

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hpad/internal/backend/docker"
	"hpad/internal/policy/composefile"
	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
)

// A project is read again when one of its own files or containers changes, and this often for the files that they include.
const rereadInterval = 30 * time.Second

// projectFiles is what discovery keeps of a project's files.
type projectFiles struct {
	services map[string]declaredService
	err      error
	// carriers are the services that seem to have an x-hpa, if the files could be parsed but not merged.
	carriers []string
	// omitted has the services with an x-hpa in an override file that the project was started without.
	omitted     map[string]tree.Pos
	fingerprint string
	at          time.Time
}

type declaredService struct {
	policy manifest.Set
	// isLabel is set if the policy is the text of a label.
	isLabel  bool
	profiles []string
}

// hasPolicy is also true for a policy with mistakes.
func (s declaredService) hasPolicy() bool {
	return len(s.policy.HPAs) > 0 || s.policy.Problems.Err() != nil
}

// filesAt reads the files at a location only if they, or the containers that show their variables, have changed.
func (f *composeFeed) filesAt(ctx context.Context, at composefile.Location, present []docker.Service) *projectFiles {
	key := fmt.Sprint(at)
	if files := f.read[key]; files != nil {
		return files
	}
	files := f.last[key]
	fingerprint := fingerprintOf(at, present)
	if files == nil || files.fingerprint != fingerprint || time.Since(files.at) >= rereadInterval {
		files = f.readFiles(ctx, at, present)
		files.fingerprint = fingerprint
	}
	f.read[key] = files
	return files
}

func fingerprintOf(at composefile.Location, present []docker.Service) string {
	var fingerprint strings.Builder
	for _, file := range slices.Concat(at.Files, at.EnvFiles, []string{filepath.Join(at.WorkingDir, ".env"), at.OmittedOverride()}) {
		if info, err := os.Stat(file); err == nil {
			fmt.Fprintln(&fingerprint, file, info.Size(), info.ModTime(), info.Mode())
		}
	}
	for _, service := range present {
		fmt.Fprintln(&fingerprint, service.ID, service.Labels.Own[docker.ConfigHashLabel])
	}
	return fingerprint.String()
}

func (f *composeFeed) readFiles(ctx context.Context, at composefile.Location, present []docker.Service) *projectFiles {
	files := &projectFiles{at: time.Now(), omitted: manifest.OmittedPolicies(at)}
	parsed, err := composefile.ReadFiles(at)
	if err != nil {
		files.err = err
		return files
	}
	containers := inspector{engine: f.engine, present: present, known: map[string]composefile.Container{}}
	defer func() {
		// If a container could not be inspected, as when it was just replaced, the next poll reads the files again.
		if containers.err != nil {
			files.at = time.Time{}
		}
	}()
	project, err := composefile.Merge(ctx, at, parsed, func(service string) (composefile.Container, error) { return containers.of(ctx, service) })
	if err != nil {
		files.err = fmt.Errorf("%s: %w", strings.Join(at.Files, ", "), err)
		files.carriers = manifest.PolicyCarriers(parsed)
		return files
	}
	files.services = map[string]declaredService{}
	for _, name := range project.Services() {
		files.services[name] = declaredService{manifest.ReadService(project, name), manifest.HasSpecLabel(project, name), project.Profiles(name)}
	}
	return files
}

// inspector asks the engine about a service's container only once a variable is needed, and only once.
type inspector struct {
	engine  *docker.Backend
	present []docker.Service
	known   map[string]composefile.Container
	err     error
}

func (i *inspector) of(ctx context.Context, service string) (composefile.Container, error) {
	at := slices.IndexFunc(i.present, func(s docker.Service) bool { return s.ID.Service == service })
	if shown, isKnown := i.known[service]; isKnown || at < 0 {
		return shown, nil
	}
	if sleeper := i.present[at]; sleeper.ContainerID == "" {
		return composefile.Container{Env: sleeper.Env, Labels: sleeper.Labels.Own}, nil
	}
	found, err := i.engine.Client.ContainerInspect(ctx, i.present[at].ContainerID)
	if i.err = cmp.Or(i.err, err); err != nil {
		return composefile.Container{}, fmt.Errorf("reading the variables of service %s from its container: %w", service, err)
	}
	i.known[service] = composefile.Container{Env: found.Config.Env, Labels: i.present[at].Labels.Own}
	return i.known[service], nil
}
