package composefile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"hpad/internal/policy/composefile"
)

// write saves an archive of files, of which those named compose*.yaml are to be merged in order.
func write(t *testing.T, files string) composefile.Location {
	t.Helper()
	at := composefile.Location{Project: "shop", WorkingDir: t.TempDir()}
	for _, file := range txtar.Parse([]byte(files)).Files {
		path := filepath.Join(at.WorkingDir, file.Name)
		if err := os.WriteFile(path, file.Data, 0o600); err != nil {
			t.Fatal(err)
		}
		if strings.HasPrefix(file.Name, "compose") {
			at.Files = append(at.Files, path)
		}
	}
	return at
}

func load(t *testing.T, files string, containerEnv ...string) *composefile.Service {
	t.Helper()
	service, err := composefile.Load(t.Context(), write(t, files), "web", containerEnv)
	if err != nil {
		t.Fatal(err)
	}
	return service
}

func TestFilesAreMergedAsComposeMergesThem(t *testing.T) {
	service := load(t, `-- compose.yaml --
version: "3"
include: [more.yaml]
services:
  web:
    extends: {file: base.yaml, service: base}
    env_file: gone.env
    ports: ["${UNSET:?}:80"]
    volumes: ["${ALSO_UNSET}:/data"]
    secrets: [token, key, {source: token, target: other}]
    configs: [{source: motd, target: /etc/motd}]
secrets:
  token: {environment: TOKEN}
  key: {file: ./key}
-- compose.prod.yaml --
services:
  web:
    deploy: {resources: {reservations: {cpus: "${CPUS}"}}}
-- base.yaml --
services:
  base:
    image: web
    deploy: {resources: {reservations: {cpus: 2}}}
    pre_stop: [{command: drain --wait "5 s", user: root}]
-- more.yaml --
configs:
  motd: {content: "${ALSO_UNSET}"}
-- .env --
CPUS=0.25
`)
	hook := service.PreStop.Value[0]
	got := fmt.Sprintf("%v %v %q %s %v", service.CPUReservation, service.InjectedFiles.Value, hook.Command, hook.User, service.Err())
	if want := `{0.25 <nil> []} [/etc/motd /run/secrets/token /run/secrets/key /run/secrets/other] ["drain" "--wait" "5 s"] root <nil>`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAVariableIsRecoveredOrReportedButNeverBlank(t *testing.T) {
	t.Setenv("CLOUD_KEY", "the agent's own")
	service := load(t, `-- compose.yaml --
services:
  web:
    image: web
    environment: ["DATABASE=${DB:-dev}", REGION]
    deploy: {resources: {reservations: {cpus: $CPUS_OF_THE_SHELL}}}
    post_start: [{command: [migrate, $DB, "${REGION}", "${FLAGS:-}", $$INSIDE]}]
    pre_stop: [{command: "send ${CLOUD_KEY}"}]
-- .env --
DB=overridden-at-the-time
FLAGS=
`, "DATABASE=prod", "REGION=eu")
	if got := fmt.Sprintf("%q", service.PostStart.Value[0].Command); got != `["migrate" "prod" "eu" "" "$INSIDE"]` {
		t.Errorf("got %s", got)
	}
	for want, err := range map[string]error{"pre_stop: uses ${CLOUD_KEY}": service.PreStop.Err, "cpus: uses ${CPUS_OF_THE_SHELL}": service.CPUReservation.Err} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnEnvFileThatWouldBlockIsNotRead(t *testing.T) {
	dir := t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(dir, ".env"), 0o600); err != nil {
		t.Fatal(err)
	}
	if values := composefile.ValuesAt(composefile.Location{WorkingDir: dir}); len(values) > 0 {
		t.Error(values)
	}
}

func TestPathsTakeTheirVariablesFromEnvFilesAndContainers(t *testing.T) {
	service := load(t, `-- compose.yaml --
include: [{path: "${MORE}", env_file: more.env}]
services:
  web:
    extends: {file: "${STAGE}.yaml", service: "${BASE}"}
    environment: {STAGE: "${STAGE:-dev}"}
    ulimits: {nofile: $UNSET}
    devices: ["${UNSET:-/dev/a}:/dev/b:r"]
    build: {ssh: [$UNSET], additional_contexts: [$UNSET]}
    use_api_socket: true
-- more.yaml --
services:
  web: {pre_stop: [{command: [say, $WORD]}], ports: [$UNSET], volumes: [$UNSET], devices: [$UNSET], ulimits: {nofile: 9}}
-- more.env --
WORD='$5'
-- prod.yaml --
services:
  base: {post_start: [{command: [warm]}]}
-- .env --
MORE=more.yaml
BASE=base
`, "STAGE=prod")
	got := fmt.Sprint(service.PostStart.Value[0].Command, service.PreStop.Value[0].Command, service.InjectedFiles.Value, service.Err())
	if want := "[warm] [say $5] [/run/secrets/docker/config.json] <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFilesThatMayNotBeTheDeploysAreRefused(t *testing.T) {
	t.Setenv("PART", "base.yaml")
	for want, text := range map[string]string{
		"uses ${PART}, whose value": "include: [$PART]\nservices: {web: {image: web}}",
		"uses ${BASE}, which may":   "services: {web: {extends: {file: '${BASE:-base.yaml}', service: base}}}",
		"hpad fetches no file":      "include: ['oci://registry.test/shop']\nservices: {web: {image: web}}",
		"is not a plain file":       "include: [{path: base.yaml, env_file: /proc/self/comm}]\nservices: {web: {image: web}}",
		"wrong type":                "services: {web: {extends: {file: 7, service: base}}}",
	} {
		at := write(t, "-- compose.yaml --\n"+text+"\n-- base.yaml --\nservices: {base: {image: web}}\n")
		if _, err := composefile.Load(t.Context(), at, "web", nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAHookOrATargetThatRestsOnADefaultIsUnknown(t *testing.T) {
	for _, setting := range []string{"post_start: [{command: 'warm ${SIZE:-1}'}]", "configs: [{source: motd, target: '/${SIZE:-1}'}]"} {
		if err := load(t, "-- compose.yaml --\nservices: {web: {"+setting+"}}").Err(); !strings.Contains(fmt.Sprint(err), "${SIZE}") {
			t.Errorf("%s: got %v", setting, err)
		}
	}
}

func TestASettingThatNoCloneCanHaveIsNamed(t *testing.T) {
	for setting, want := range map[string]string{
		"umask: 0o27": "umask",
		"pre_start: [{command: migrate, per_replica: true}]": "pre_start with per_replica",
		"networks: {back: {mac_address: 02:42:ac:11:00:42}}": "mac_address of a network",
		"pre_start: [{command: migrate}]":                    "",
	} {
		if got := load(t, "-- compose.yaml --\nservices: {web: {"+setting+"}}").Uncopyable; got != want {
			t.Errorf("%s: got %q, want %q", setting, got, want)
		}
	}
}

func TestAValueIsAGuessUnlessSomethingShowsIt(t *testing.T) {
	for name, c := range map[string]struct{ envFile, passedAs, shown, want string }{
		"unset":                            {"", "", "", "{2 [MOST]}"},
		"in the env file":                  {"MOST=5", "", "", "{5 []}"},
		"empty in the env file":            {"MOST=", "", "", "{2 []}"},
		"made of the file's own":           {"N=5\nMOST=${N}", "", "", "{5 []}"},
		"made of the shell's":              {"MOST=${N:-5}", "", "", "{5 [MOST]}"},
		"made of itself":                   {"MOST=${MOST:-5}", "", "", "{5 [MOST]}"},
		"shown":                            {"MOST=5", "${MOST}", "10", "{10 []}"},
		"shown within a text":              {"", "--most=${MOST:-2}", "--most=10", "{10 []}"},
		"shown as blank":                   {"", "${MOST}", "", "{2 []}"},
		"shown as the same default":        {"", "${MOST:-2}", "2", "{2 []}"},
		"shown as another default":         {"", "${MOST:-1}", "1", "{1 [MOST]}"},
		"shown as the file's, by accident": {"MOST=1", "${MOST:-1}", "1", "{1 []}"},
	} {
		at := write(t, fmt.Sprintf("-- compose.yaml --\nservices: {web: {environment: {X: %q}}}\n-- .env --\n%s\n", c.passedAs, c.envFile))
		files, err := composefile.ReadFiles(at)
		if err != nil {
			t.Fatal(err)
		}
		project, err := composefile.Merge(t.Context(), at, files, func(string) (composefile.Container, error) {
			return composefile.Container{Env: []string{"X=" + c.shown}}, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		variables, _ := project.VariablesOf("web")
		if got, err := variables.Expand("${MOST:-2}"); fmt.Sprint(got) != c.want || err != nil {
			t.Errorf("%s: got %v and %v, want %s", name, got, err, c.want)
		}
	}
}
