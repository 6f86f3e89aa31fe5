package compose

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	backend "hpad/internal/backend/docker"
	"hpad/internal/backend/subprocess"
	"hpad/internal/policy/composefile"
)

// composeCommand runs the host's Compose on one project. Only a service that has no container needs it.
type composeCommand struct {
	args, env []string
}

func findCompose(ctx context.Context, host string, at composefile.Location) (composeCommand, error) {
	// The paths in the containers' labels are paths on the engine's host.
	if !strings.HasPrefix(host, "unix://") {
		return composeCommand{}, errors.New("that takes Compose, which hpad runs only beside the engine")
	}
	// Compose gets only these variables, since it would interpolate any other variable of the agent's into the files.
	c := composeCommand{env: []string{"DOCKER_HOST=" + host, "PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}}
	switch {
	case exec.CommandContext(ctx, "docker", "compose", "version").Run() == nil:
		c.args = []string{"docker", "compose"}
	case exec.CommandContext(ctx, "docker-compose", "version").Run() == nil:
		c.args = []string{"docker-compose"}
	default:
		return composeCommand{}, errors.New("that takes `docker compose`, which is not on the agent's PATH")
	}
	c.args = append(c.args, "--project-name="+at.Project, "--project-directory="+at.WorkingDir)
	for _, file := range at.Files {
		c.args = append(c.args, "--file="+file)
	}
	for _, file := range at.EnvFiles {
		c.args = append(c.args, "--env-file="+file)
	}
	return c, nil
}

// run leaves Compose's output out of an error, since the output may quote a secret.
func (c composeCommand) run(ctx context.Context, args ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, c.args[0], slices.Concat(c.args[1:], args)...)
	command.Env = c.env
	output, err := subprocess.Output(command)
	if err != nil {
		return nil, fmt.Errorf("`docker compose %s` fails without the deploy's shell (%w)", strings.Join(args, " "), err)
	}
	return output, nil
}

// hashes returns the config hash of each service, except for the services of inactive profiles.
func (c composeCommand) hashes(ctx context.Context) (map[string]string, error) {
	output, err := c.run(ctx, "config", "--hash=*")
	hashes := map[string]string{}
	for line := range strings.Lines(string(output)) {
		service, hash, _ := strings.Cut(strings.TrimSpace(line), " ")
		hashes[service] = hash
	}
	return hashes, err
}

func (c composeCommand) image(ctx context.Context, id backend.ServiceID) (string, error) {
	output, err := c.run(ctx, "config", "--format=json")
	if err != nil {
		return "", err
	}
	var project struct {
		Services map[string]struct{ Image string }
	}
	if err := json.Unmarshal(output, &project); err != nil {
		return "", fmt.Errorf("reading the output of `docker compose config`: %w", err)
	}
	if image := project.Services[id.Service].Image; image != "" {
		return image, nil
	}
	// Compose gives this name to an image that it builds.
	return id.Project + "-" + id.Service, nil
}

// create makes one container of the service and any network that it lacks. It builds, pulls and starts nothing.
func (c composeCommand) create(ctx context.Context, service string) error {
	_, err := c.run(ctx, "up", "--no-start", "--no-deps", "--no-recreate", "--no-build", "--pull=never", "--scale="+service+"=1", "--", service)
	return err
}
