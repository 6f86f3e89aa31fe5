// Package plugin runs the executables that stand in for a target or a source, once for each call.
package plugin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"hpad/internal/backend/environ"
	"hpad/internal/backend/subprocess"
	"hpad/internal/text"
	"hpad/targets"
)

// What a plugin's file name starts with.
const (
	TargetPrefix = "hpad-target-"
	SourcePrefix = "hpad-source-"
)

const (
	protocol = 1

	maxReply   = 4 << 20
	keptStderr = 500
)

// exitErrors are the codes of sysexits.h that say more than "failed".
var exitErrors = map[int]error{66: targets.ErrNotFound, 75: targets.ErrBusy}

// Program is the path of a plugin.
type Program string

// A name comes from a policy, and must lead nowhere but into the folder.
var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)

// Find returns the plugin of a kind of target or a source's name.
func Find(folder, prefix, name string) (Program, error) {
	file := prefix + strings.ToLower(name)
	switch {
	case folder == "":
		return "", fmt.Errorf("the plugin %s needs --plugin-dir", file)
	case !validName.MatchString(strings.ToLower(name)):
		return "", errors.New("a plugin's name has only letters, digits, - and _")
	}
	return At(filepath.Join(folder, file))
}

// At returns the plugin at a path.
func At(path string) (Program, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		_, err = exec.LookPath(path)
	}
	if failure, ok := errors.AsType[*exec.Error](err); ok {
		err = fmt.Errorf("the plugin %s cannot be run (%w): it must be an executable file", path, cmp.Or(errors.Unwrap(failure.Err), failure.Err))
	}
	return Program(path), err
}

func (p Program) String() string { return filepath.Base(string(p)) }

// Request is what a plugin gets on its standard input. Each verb has some of the fields.
type Request struct {
	Protocol  int    `json:"protocol"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`

	Count   *int   `json:"count,omitempty"`
	Version string `json:"version,omitempty"`
	Reason  string `json:"reason,omitempty"`

	Query    string            `json:"query,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	Params   json.RawMessage   `json:"params,omitempty"`
	Replicas []Replica         `json:"replicas,omitempty"`
}

// Replica is one that a Pods metric is asked about.
type Replica struct {
	ID        string   `json:"id"`
	Name      string   `json:"name,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
}

// variables repeat the plainest fields, so that a shell script needs no JSON parser.
func (r Request) variables() []string {
	variables := []string{"HPAD_NAME=" + r.Name, "HPAD_NAMESPACE=" + r.Namespace, "HPAD_QUERY=" + r.Query}
	if r.Count != nil {
		variables = append(variables, fmt.Sprint("HPAD_COUNT=", *r.Count))
	}
	return variables
}

// Call runs a verb, for no longer than limit. Reply is nil for a verb whose output means nothing.
func (p Program) Call(ctx context.Context, limit time.Duration, verb string, request Request, reply any) error {
	output, err := p.run(ctx, limit, verb, request)
	if err == nil && reply != nil {
		if err = json.Unmarshal(output, reply); err != nil {
			err = fmt.Errorf("its reply %.100q is not the JSON that is expected: %w", output, text.ClipError(err))
		}
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", p, verb, err)
	}
	return nil
}

func (p Program) run(ctx context.Context, limit time.Duration, verb string, request Request) ([]byte, error) {
	request.Protocol = protocol
	input, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not end within %s (%w)", limit, context.DeadlineExceeded))
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	stdout := &bounded{abort: abort}
	stderr := &text.Tail{Size: keptStderr}
	command := exec.CommandContext(ctx, string(p), verb)
	command.Stdin = bytes.NewReader(append(input, '\n'))
	command.Stdout = stdout
	command.Stderr = stderr
	command.Env = append(environ.Shareable(), request.variables()...)
	// The whole group is killed, since a script's work is done by its children.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }

	switch err = subprocess.Run(command); {
	case err == nil && !stdout.full:
		return stdout.kept, nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	default:
		err = cmp.Or(exitErrors[command.ProcessState.ExitCode()], err)
	}
	if said := strings.TrimSpace(strings.ToValidUTF8(stderr.String(), "")); said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return nil, err
}

// bounded ends a plugin that prints too much.
type bounded struct {
	kept  []byte
	full  bool
	abort context.CancelCauseFunc
}

func (b *bounded) Write(p []byte) (int, error) {
	if b.full = b.full || len(b.kept)+len(p) > maxReply; b.full {
		b.abort(fmt.Errorf("its reply is over %d MiB", maxReply>>20))
	} else {
		b.kept = append(b.kept, p...)
	}
	return len(p), nil
}
