package sizing

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"hpad/internal/policy/manifest"
	"hpad/scaler"
)

// snippet writes the requests in the syntax of the workload's own file. It returns "" for a kind whose file format is unknown.
func (s Subject) snippet(containers []Container) string {
	if len(containers) == 0 {
		return ""
	}
	var where, body string
	switch c := containers[0]; s.Kind {
	case manifest.NomadGroup:
		where = "the group in the job file"
		body = nomadTasks(containers)
	case manifest.ComposeService:
		where = "the Compose file"
		body = nest("services", nest(yamlKey(c.Name), s.composeService(c)))
	case manifest.SwarmService:
		// A stack's file has the service under a shorter name than Swarm has.
		where = "the service in the stack file"
		body = s.composeService(c)
	case manifest.Process:
		where = "the agent's config"
		body = nest("process", nest(yamlKey(c.Name), nest("requests", processRequests(c))))
	default:
		return ""
	}
	// People copy a snippet without the notes around it, so it carries its own warning.
	if least := leastMeasured(containers); least != nil {
		where += ". It rests on only " + least.Measured() + " of data"
	}
	return "# Merge this into " + where + ".\n" + body
}

func nomadTasks(containers []Container) string {
	file := hclwrite.NewEmptyFile()
	for _, c := range containers {
		block := file.Body().AppendNewBlock("task", []string{c.Name}).Body().AppendNewBlock("resources", nil).Body()
		for _, resource := range resources {
			a := c.Of(resource)
			name := string(resource)
			if a == nil {
				continue
			}
			if a.Unit == cores {
				name = "cores"
			}
			block.SetAttributeValue(name, cty.NumberIntVal(int64(a.Recommended)))
		}
	}
	return string(hclwrite.Format(file.Bytes()))
}

func (s Subject) composeService(c Container) string {
	var labels, reservations string
	for _, resource := range resources {
		switch a := c.Of(resource); {
		case a == nil:
		case slices.Contains(s.Labelled, resource):
			labels += fmt.Sprintf("%s%s: %s\n", manifest.RequestLabel, resource, a.quantity())
		case resource == scaler.CPU:
			reservations += fmt.Sprintf("cpus: %q\n", number(a.Recommended/1000))
		default:
			reservations += fmt.Sprintf("memory: %sM\n", number(a.Recommended)) // Docker's M is a mebibyte
		}
	}
	return nest("labels", labels) + nest("deploy", nest("resources", nest("reservations", reservations)))
}

func processRequests(c Container) (lines string) {
	for _, resource := range resources {
		if a := c.Of(resource); a != nil {
			lines += fmt.Sprintf("%s: %s\n", resource, a.quantity())
		}
	}
	return lines
}

func (a *Advice) quantity() string {
	return number(a.Recommended) + strings.TrimSuffix(string(a.Unit), "B")
}

// nest nests lines of YAML below a key, if there are any.
func nest(key, lines string) string {
	if lines == "" {
		return ""
	}
	return key + ":\n  " + strings.ReplaceAll(strings.TrimSuffix(lines, "\n"), "\n", "\n  ") + "\n"
}

var (
	plainKey  = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)
	yamlWords = []string{"true", "false", "null", "yes", "no", "on", "off", "y", "n"}
)

// yamlKey quotes a name that YAML would read as anything else. Go's escapes are all YAML's too.
func yamlKey(name string) string {
	if plainKey.MatchString(name) && !slices.Contains(yamlWords, strings.ToLower(name)) {
		return name
	}
	return strconv.Quote(name)
}
