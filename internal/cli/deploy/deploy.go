// Package deploy parses the commands that deploy a workload, to find the targets that a command changes and to make it keep their counts.
package deploy

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"hpad/internal/backend/subprocess"
	"hpad/internal/status"
)

// Command is a user's command line.
type Command struct {
	Args []string
	// Stdin is set if the command reads a file from standard input. It is read from its start each time.
	Stdin *os.File
	// Dir is for the files that are added to the command.
	Dir string
}

// Plan is what a command deploys.
type Plan struct {
	Scope status.Scope
	// Keep returns the command's arguments, changed so that it keeps the counts, and remarks for the user.
	// The counts are keyed by the target's name without the scope's prefix.
	Keep func(counts map[string]int) (args, remarks []string, err error)
}

// NewPlan works out what a command deploys. It may run the command's program, in a way that changes nothing.
// For an unknown command, such as a script, the scope is every target.
func NewPlan(ctx context.Context, c Command) (Plan, error) {
	for i, arg := range c.Args {
		switch program, rest := filepath.Base(arg), c.Args[i+1:]; {
		case program == "docker-compose":
			return c.planCompose(ctx, i+1)
		case program == "docker" && slices.Contains(rest, "compose"):
			return c.planCompose(ctx, i+1+slices.Index(rest, "compose")+1)
		case program == "docker" && slices.Contains(rest, "stack"):
			return c.planStack(i + 1 + slices.Index(rest, "stack") + 1)
		case program == "nomad":
			return c.planNomad(ctx, i+1)
		}
	}
	return c.unknown(), nil
}

func (c Command) unknown() Plan {
	return Plan{Keep: func(map[string]int) ([]string, []string, error) {
		return c.Args, []string{"this is not `docker compose up`, `docker stack deploy` or `nomad job run`, so every policy waits for it, and a count that it lowers is restored only afterwards"}, nil
	}}
}

// runJSON runs a command line, and decodes the JSON that it prints.
func runJSON[T any](ctx context.Context, c Command, args []string) (answer T, err error) {
	var stderr strings.Builder
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Stderr = &stderr
	if c.Stdin != nil {
		command.Stdin = c.input()
	}
	out, err := subprocess.Output(command)
	if err == nil {
		err = json.Unmarshal(out, &answer)
	}
	if err != nil {
		return answer, fmt.Errorf("`%s` failed (%w): %s", strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return answer, nil
}

// input reads Stdin without moving its offset, which the command itself starts from.
func (c Command) input() io.Reader { return io.NewSectionReader(c.Stdin, 0, 1<<62) }

// newFlags returns a parser for another program's flags. The caller lists the flags that take a value, and all others count as switches.
func newFlags(args []string, withValue ...string) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for _, names := range withValue {
		name, shorthand, _ := strings.Cut(names, ",")
		flags.StringArrayP(name, shorthand, nil, "")
	}
	addSwitch := func(name, shorthand string) {
		flags.StringP(name, shorthand, "", "")
		flags.Lookup(name).NoOptDefVal = "true"
	}
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if long, isLong := strings.CutPrefix(name, "--"); isLong && long != "" && flags.Lookup(long) == nil {
			addSwitch(long, "")
		}
	}
	for letter := 'A'; letter <= 'z'; letter++ {
		if flags.ShorthandLookup(string(letter)) == nil {
			addSwitch("-"+string(letter), string(letter))
		}
	}
	return flags
}

func values(flags *pflag.FlagSet, name string) []string {
	all, _ := flags.GetStringArray(name) // the caller has just defined it
	return all
}
