package config_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"hpad/internal/backend/docker"
	"hpad/internal/backend/nomad"
	"hpad/internal/backend/process"
	"hpad/internal/backend/prometheus"
	"hpad/internal/config"
	"hpad/internal/driver"
	"hpad/internal/metric/headroom"
	"hpad/internal/state/history"
	prometheussource "hpad/sources/prometheus"
	nomadtarget "hpad/targets/nomad"
	processtarget "hpad/targets/process"
)

// loaded is the settings, with the blocks of the built-in drivers.
type loaded struct {
	config.Config
	Nomad      nomad.Config
	Docker     docker.Config
	Prometheus map[string]prometheus.Config
	Process    map[string]process.Config
}

func blockOf[Block any](d driver.Driver) (block Block) {
	if configurable, ok := d.(driver.Configurable); ok {
		if pointer, ok := configurable.Block().(*Block); ok {
			return *pointer
		}
	}
	return block
}

// load reads a file, named etc/NAME, under some variables and flags.
func load(t *testing.T, name, text string, environ []string, args ...string) (loaded, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringArrayP("file", "f", nil, "")
	flags.Duration("sync-period", time.Hour, "")
	flags.String("prometheus", "", "")
	if name != "" {
		name = filepath.Join("etc", name)
		if err := errors.Join(os.Mkdir("etc", 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	cluster, engine, servers, processes := nomadtarget.Driver(), docker.NewConnection(), prometheussource.Driver(), processtarget.Driver()
	settings, err := driver.NewRegistry(cluster, engine, servers, processes).LoadConfig(name, environ, flags)
	return loaded{
		Config: settings, Nomad: blockOf[nomad.Config](cluster), Docker: engine.Config,
		Prometheus: blockOf[map[string]prometheus.Config](servers), Process: blockOf[map[string]process.Config](processes),
	}, err
}

func mustLoad(t *testing.T, name, text string, environ []string, args ...string) loaded {
	t.Helper()
	settings, err := load(t, name, text, environ, args...)
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

func TestNoneIsNeeded(t *testing.T) {
	got := mustLoad(t, "", "", []string{"HPAD_ADDR=elsewhere:1", "HPAD_RECORD="})
	want := loaded{Config: config.Config{Listen: "127.0.0.1:8642", SyncPeriod: 15 * time.Second, LogLevel: "info", LogFormat: "text", MemoryReserve: headroom.DefaultReserve}}
	want.HAPath, want.Docker.RolloutWait = "hpad", 5*time.Minute
	want.History = history.Defaults()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestFlagsBeatVariablesBeatTheFile(t *testing.T) {
	const file = "sync_period: 3s\nlisten: 127.0.0.1:1\ndry_run: false\npolicies: [web.yaml]\nnomad: {region: eu, token: old}\nprometheus: {default: {url: 'http://file', bearer_token: t}}"
	c := mustLoad(t, "hpad.yaml", file, []string{"HPAD_SYNC_PERIOD=2s", "HPAD_DRY_RUN=true", "HPAD_NOMAD__TOKEN=new", "HPAD_PROMETHEUS=http://variable"},
		"--sync-period", "1s", "--prometheus", "http://flag")
	server := c.Prometheus["default"]
	got := fmt.Sprintln(c.SyncPeriod, c.Listen, c.DryRun, c.Policies, c.Nomad.Region, c.Nomad.Token, server.URL, string(server.Authorization.Credentials))
	if want := "1s 127.0.0.1:1 true [etc/web.yaml] eu new http://flag t\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if c := mustLoad(t, "hpad.yaml", file, nil, "-f", "a,b.yaml", "-f", "c"); fmt.Sprint(c.Policies) != "[a,b.yaml c]" {
		t.Errorf("got %q, want the flags' paths as they were given", c.Policies)
	}
}

func TestEachFormSaysTheSame(t *testing.T) {
	fromYAML := mustLoad(t, "hpad.yaml", `
policies: [/a, /b]
prometheus:
  one: {url: "http://one"}
  two:
    url: http://two
    proxy_url: http://proxy
    tls_config: {min_version: TLS13, insecure_skip_verify: true}
process:
  web: {command: [serve, "-v"], dir: /srv, env: {Mode: 7}, requests: {cpu: 0.25}}
`, nil)
	fromHCL := mustLoad(t, "hpad.hcl", `
policies = ["/a", "/b"]
prometheus "one" { url = "http://one" }
prometheus "two" {
  url       = "http://two"
  proxy_url = "http://proxy"
  tls_config {
    min_version          = "TLS13"
    insecure_skip_verify = true
  }
}
process "web" {
  command = ["serve", "-v"]
  dir     = "/srv"
  env     = { Mode = 7 }
  requests { cpu = "250m" }
}`, nil)
	fromVariables := mustLoad(t, "", "", []string{
		"HPAD_POLICIES=/a,/b", "HPAD_PROMETHEUS__ONE__URL=http://one", "HPAD_PROMETHEUS__TWO__URL=http://two",
		"HPAD_PROMETHEUS__TWO__PROXY_URL=http://proxy", "HPAD_PROMETHEUS__TWO__TLS_CONFIG__MIN_VERSION=TLS13",
		"HPAD_PROMETHEUS__TWO__TLS_CONFIG__INSECURE_SKIP_VERIFY=true", "HPAD_PROCESS__WEB__COMMAND=[serve, -v]",
		"HPAD_PROCESS__WEB__DIR=/srv", "HPAD_PROCESS__WEB__ENV__Mode=7", "HPAD_PROCESS__WEB__REQUESTS__CPU=250m",
	})
	if !reflect.DeepEqual(fromYAML, fromHCL) || !reflect.DeepEqual(fromYAML, fromVariables) {
		t.Errorf("YAML %+v\nHCL %+v\nvariables %+v", fromYAML, fromHCL, fromVariables)
	}
	two, web := fromYAML.Prometheus["two"], fromYAML.Process["web"]
	if got := fmt.Sprintln(two.ProxyURL, two.TLSConfig.MinVersion.String(), two.FollowRedirects, web.Env, web.StopTimeout); got != "http://proxy TLS13 true map[Mode:7] 10s\n" {
		t.Errorf("got %q", got)
	}
}

func TestMistakesPointAtTheirSource(t *testing.T) {
	_, err := load(t, "hpad.yaml", `sync_period: 15
nomda:
  address: x
prometheus:
  a: {url: "localhost:9090", basic_auth: {user: x}}
process:
  web: {command: serve --fast, stop_signal: TERM}
`, []string{"HPAD_CPU_WINDOW=10ms", "HPAD_DOCKER__HOTS=x"}, "--prometheus", "nine")
	want := `--prometheus: prometheus.default.url: must be a URL such as http://127.0.0.1:9090
HPAD_CPU_WINDOW: cpu_window: must be from 1s to 1h
HPAD_DOCKER__HOTS: docker.hots: unknown field; did you mean "host"?
etc/hpad.yaml:1:14: sync_period: "15" is not a duration such as 15s or 2m
etc/hpad.yaml:2:1: nomda: unknown field; did you mean "nomad"?
etc/hpad.yaml:5:12: prometheus.a.url: must be a URL such as http://127.0.0.1:9090
etc/hpad.yaml:5:43: prometheus.a.basic_auth.user: unknown field; expected one of username, username_file, username_ref, password, password_file, password_ref
etc/hpad.yaml:7:18: process.web.command: must be a list, not a single value
etc/hpad.yaml:7:45: process.web.stop_signal: unknown value "TERM"; expected one of SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGUSR1, SIGUSR2`
	if fmt.Sprint(err) != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestListeningBeyondLoopbackNeedsATokenOrAWaiver(t *testing.T) {
	for text, want := range map[string]string{
		"listen: localhost:1":                    "",
		"listen: '[::1]:1'":                      "",
		"{listen: ':1', token: t}":               "",
		"{listen: ':1', token_file: t}":          "",
		"{listen: ':1', allow_anonymous: true}":  "",
		"listen: ':1'":                           "set HPAD_TOKEN or token_file, or accept that with --allow-anonymous",
		"listen: 0.0.0.0:1":                      "whoever can reach 0.0.0.0:1",
		"{listen: 'agent:1', token: ''}":         "whoever can reach agent:1",
		"{listen: ':1', tls: {cert: c, key: k}}": "whoever can reach :1",
		"{listen: ':1', token: ' '}":             "token: is empty",
		"{token: t, token_file: t}":              "token: token_file is set too",
		"nomad: {token: t, token_file: t}":       "nomad.token: token_file is set too",
		"tls: {key: k}":                          "tls: needs both cert and key",
	} {
		if _, err := load(t, "hpad.yaml", text, nil); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestHighAvailabilityIsRefusedWhereItCannotWork(t *testing.T) {
	for text, want := range map[string]string{
		"ha: true": "",
		"{ha: true, listen: ':1', token: t, advertise: 'https://a:1', ha_path: team/hpad}": "",
		"{ha: true, listen: ':1', token: t}":                                               "set --advertise",
		"{ha: true, listen: '0.0.0.0:1', token: t}":                                        "set --advertise",
		"{ha: true, advertise: 'a:1'}":                                                     "advertise: must be this agent's URL",
		"{ha: true, ha_path: my.hpad}":                                                     "ha_path: must be up to 40",
		"{ha: true, process: {web: {command: [a]}}}":                                       "cannot run a Process target",
	} {
		if _, err := load(t, "hpad.yaml", text, nil); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestFilesOfCredentialsLieBesideTheConfig(t *testing.T) {
	c := mustLoad(t, "hpad.yaml", "{token_file: a, tls: {cert: b, key: c, ca_cert: d}, nomad: {token_file: e}}", []string{"HPAD_TLS__KEY=mine"})
	if got := fmt.Sprintln(c.TokenFile, c.TLS, c.Nomad.TokenFile); got != "etc/a {etc/b mine etc/d} etc/e\n" {
		t.Errorf("got %q", got)
	}
}

func TestABearerTokenAndHeadersReachTheServer(t *testing.T) {
	heard := make(chan string, 1)
	stub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		heard <- r.Header.Get("Authorization") + ", " + r.Header.Get("X-Scope-Orgid")
		fmt.Fprint(w, `{"status":"success","data":{"resultType":"vector","result":[]}}`)
	}))
	defer stub.Close()
	c := mustLoad(t, "hpad.yaml", strings.ReplaceAll(`prometheus:
  mimir:
    url: URL
    authorization: {credentials: s3cret}
    http_headers:
      X-Scope-OrgID: {values: [shop]}`, "URL", stub.URL), nil)
	server, err := prometheus.New(c.Prometheus["mimir"])
	if err == nil {
		_, err = server.Query(t.Context(), "up")
	}
	if err != nil {
		t.Fatal(err)
	}
	if got := <-heard; got != "Bearer s3cret, shop" {
		t.Errorf("got %q", got)
	}
}
