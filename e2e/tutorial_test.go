//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"hpad/e2e/internal/lab"
)

// tutorialPrelude stands in for the reader's machine and patience.
const tutorialPrelude = `
exec 2>&1
trap '(($? == 0)) || tail -n 20 ./*.log' EXIT
cd ..
make() { :; } # make e2e has built the programs
docker() { if [[ $1 == compose ]]; then docker-compose "${@:2}"; else command docker "$@"; fi; }

# await PATTERN COMMAND repeats the command until its output matches.
await() {
  local output deadline=$((SECONDS + 180))
  until output=$(eval "$2" 2>&1) && grep -Eq -- "$1" <<<"$output"; do
    ((SECONDS < deadline)) || { echo "$2 never printed $1: $output"; exit 1; }
    sleep 0.5
  done
  echo "$output"
}
`

const startEngine = `
dockerd --data-root "$HPAD_LAB/docker" >"$HPAD_LAB/docker.log" 2>&1 &
await . 'docker info --format {{.ServerVersion}}'
`

// tutorialBlock matches a fenced block, with the file name that the sentence before it may give.
var tutorialBlock = regexp.MustCompile("(?ms)(?:Save this as `(\\S+)`:\n\n)?^```(\\w+) ?([^\n]*)\n(.*?)^```$")

// tutorialScript turns a page into the script that its reader carries out. A text block shows the output of the command
// before it, and its fence has a pattern. The script repeats that command until the real output matches the pattern too.
func tutorialScript(t *testing.T, page string) string {
	t.Helper()
	var steps []string
	for _, block := range tutorialBlock.FindAllStringSubmatch(readFile(t, page), -1) {
		file, language, pattern, body := block[1], block[2], block[3], block[4]
		switch {
		case file != "":
			steps = append(steps, fmt.Sprintf("cat >%s <<'END'\n%sEND", file, body))
		case language == "sh":
			steps = append(steps, body)
		case language == "text" && pattern != "" && regexp.MustCompile(pattern).MatchString(body):
			last := len(steps) - 1
			steps[last] = fmt.Sprintf("await %q %q", pattern, strings.TrimSpace(steps[last]))
		default:
			t.Fatalf("%s: this block is no file, no command and no output that matches its pattern:\n%s", page, block[0])
		}
	}
	return strings.Join(steps, "\n")
}

func TestTheTutorialsGoUpAndDown(t *testing.T) {
	t.Parallel()
	for name, tutorial := range map[string]struct {
		programs []string
		setUp    string
	}{
		"compose": {[]string{"dockerd", "docker", "docker-compose"}, startEngine},
		"nomad":   {[]string{"nomad"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lab.Require(t, tutorial.programs...)
			script := tutorialPrelude + tutorial.setUp + tutorialScript(t, "../docs/tutorials/"+name+".md")
			// Each gets namespaces of its own, since a tutorial uses the default ports and socket.
			out, err := lab.Output([]string{"HPAD_LAB=", "TMPDIR=" + lab.Dir(t), "XDG_STATE_HOME=" + lab.Dir(t)}, "./isolate", "bash", "-ec", script)
			lab.Must(t, err)
			mentions(t, out, "SuccessfulRescale")
			t.Log(out)
		})
	}
}
