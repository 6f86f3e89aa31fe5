package deploy

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"hpad/internal/policy/manifest"
	"hpad/internal/status"
)

// planNomad plans a Nomad command. First is the index of Nomad's first argument.
func (c Command) planNomad(ctx context.Context, first int) (Plan, error) {
	verb := first
	if verb < len(c.Args) && c.Args[verb] == "job" {
		verb++
	}
	if verb == len(c.Args) || c.Args[verb] != "run" {
		return c.unknown(), nil
	}
	with := func(flag string) []string { return slices.Insert(slices.Clone(c.Args), verb+1, flag) }

	// With -output, Nomad prints the job with its variables filled in, and submits nothing.
	parsed, err := runJSON[struct {
		Job struct {
			ID, Namespace string
			TaskGroups    []struct{ Name string }
		}
	}](ctx, c, with("-output"))
	if err != nil {
		return Plan{}, err
	}
	job := parsed.Job

	keep := func(counts map[string]int) ([]string, []string, error) {
		if len(counts) == 0 {
			return c.Args, nil, nil
		}
		var remarks []string
		for _, group := range job.TaskGroups {
			if _, isScaled := counts[group.Name]; !isScaled {
				remarks = append(remarks, fmt.Sprintf("Nomad also keeps the count of the group %q, which hpad does not scale: change that with `nomad job scale`", group.Name))
			}
		}
		return with("-preserve-counts"), remarks, nil
	}
	namespace := cmp.Or(job.Namespace, namespaceFlag(c.Args[verb:]), os.Getenv("NOMAD_NAMESPACE"), manifest.DefaultNamespace)
	return Plan{status.Scope{Kind: manifest.NomadGroup, Namespace: namespace, Prefix: job.ID + "/"}, keep}, nil
}

// namespaceFlag reads -namespace in each of its spellings: with one dash or two, and with = or a space.
func namespaceFlag(args []string) string {
	for i, arg := range args {
		name, value, hasValue := strings.Cut(arg, "=")
		switch {
		case name != "-namespace" && name != "--namespace":
		case hasValue:
			return value
		case i+1 < len(args):
			return args[i+1]
		}
	}
	return ""
}
