package composefile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"hpad/internal/composefile"
)

// load reads the service web from an archive of files, of which those named compose*.yaml are merged in order.
func load(t *testing.T, files string, containerEnv ...string) *composefile.Service {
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
	service, err := composefile.Load(t.Context(), at, "web", containerEnv)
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
