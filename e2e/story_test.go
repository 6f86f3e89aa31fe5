//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/internal/policy/manifest"
)

// productOverride makes a small product of the nginx example: web follows its visitors, and a worker sleeps while it has no jobs.
// The engine has a network of its own, so Redis and nginx are reached through sockets in the control folder.
const productOverride = `services:
  web:
    environment: {RELEASE: "${RELEASE}"}
    healthcheck: {test: [CMD, test, "${RELEASE}", "!=", bad], interval: 1s, retries: 1}
    depends_on: [db]
    labels: {hpad.drain: 1s}
    x-hpa:
      behavior: {scaleDown: {stabilizationWindowSeconds: 2}}
      metrics:
        - {type: External, external: {metric: {name: visitors, source: redis}, target: {type: AverageValue, averageValue: 1}}}
  proxy:
    command: [sh, -c, "rm -f /control/nginx.sock; exec nginx -g 'daemon off;'"]
    ports: !reset []
    volumes: ["CONTROL:/control"]
  db:
    image: busybox
    command: [sh, -c, "trap exit TERM; sleep 9999 & wait"]
    restart: unless-stopped
  worker:
    image: worker
    restart: unless-stopped
    depends_on: [db]
    volumes: ["CONTROL:/control"]
    environment: {RELEASE: "${RELEASE}", REDISCLI_AUTH: PASSWORD}
    command:
      - sh
      - -c
      - |
        redis() { redis-cli -s /control/redis.sock "$$@"; }
        trap 'stop=1' TERM
        while [ -z "$$stop" ]; do
          job=$$(redis LMOVE jobs running LEFT RIGHT)
          [ -n "$$job" ] || { sleep 0.3; continue; }
          sleep 1
          echo "$$job:$$RELEASE" >>/control/done
          redis LREM running 1 "$$job"
        done
    x-hpa:
      minReplicas: 0
      maxReplicas: 3
      activation: {idleSeconds: 2}
      behavior: {scaleDown: {stabilizationWindowSeconds: 2}}
      metrics:
        - {type: External, external: {metric: {name: jobs, source: redis, keys: [jobs, running]}, target: {type: AverageValue, averageValue: 3}}}
`

// product is that project, with its agent and its owner's habits.
type product struct {
	*project
	agent *agent
	redis *lab.Redis
	url   string
	// wanted has each job that was queued, with the release that must do it.
	wanted []string
}

func startProduct(t *testing.T) *product {
	t.Helper()
	engine := lab.OwnDocker(t)
	engine.Run(t, "tag", lab.Image, "busybox")
	engine.ImportProgram(t, nginxImage)
	engine.ImportProgram(t, lab.Program{Tag: "worker", Name: "redis-cli"})
	example := readFile(t, "../examples/proxy/nginx/compose.yaml")
	p := &product{project: newProjectOn(t, engine, strings.Replace(example, "listen 80;", "listen unix:/control/nginx.sock;", 1))}
	lab.Write(t, filepath.Dir(p.file), "compose.override.yaml", strings.NewReplacer("CONTROL", p.dir, "PASSWORD", lab.RedisPassword).Replace(productOverride))
	lab.Write(t, p.dir, "done", "")
	p.redis = lab.OwnRedis(t, "--unixsocket", p.dir+"/redis.sock")

	toNginx := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "nginx"})
	toNginx.Transport = &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", p.dir+"/nginx.sock")
	}}
	front := httptest.NewServer(toNginx)
	t.Cleanup(front.Close)
	p.url = front.URL
	p.agent = startAgentWith(t, append(engine.Env(), "HPAD_DOCKER__DISCOVER=true"), "--redis", p.redis.URL)
	return p
}

// deploy runs a command under `hpad deploy`, in the project's folder, once the .env file names the release.
func (p *product) deploy(release, command string) {
	p.t.Helper()
	dir := filepath.Dir(p.file)
	lab.Write(p.t, dir, ".env", fmt.Sprintf("COMPOSE_PROJECT_NAME=%s\nRELEASE=%s\n", p.name, release))
	_, err := lab.Output(append(p.docker.Env(), "HPAD_ADDR="+p.agent.client.Address), "sh", "-c", `cd "$0" && hpad deploy -- `+command, dir)
	lab.Must(p.t, err)
}

func (p *product) idsOf(service string) []string {
	p.t.Helper()
	return strings.Fields(p.docker.Run(p.t, "ps", "--quiet", "--filter", "label=com.docker.compose.service="+service))
}

// awaitRunning waits for a service to have so many containers that run, all of one release, and for the agent to agree.
func (p *product) awaitRunning(service string, count int, release string) {
	p.t.Helper()
	lab.Await(p.t, fmt.Sprintf("%d of %s on release %s", count, service, release), func() error {
		detail, err := p.agent.client.Detail(p.t.Context(), manifest.Key{Namespace: p.name, Name: service})
		ids := p.idsOf(service)
		if s := detail.Summary; err != nil || s.ReadyReplicas == nil || *s.ReadyReplicas != count || *s.Replicas != count || len(ids) != count {
			return fmt.Errorf("%d run, and the agent has %+v (%w)", len(ids), detail.Policy.Status.Conditions, err)
		}
		for _, id := range ids {
			if got, err := lab.Output(p.docker.Env(), "docker", "exec", id, "sh", "-c", "echo $RELEASE"); got != release {
				return fmt.Errorf("%s is on release %q (%w)", id, got, err)
			}
		}
		return nil
	})
}

func (p *product) setVisitors(n int) {
	p.t.Helper()
	p.redis.Run(p.t, "RPUSH visitors"+strings.Repeat(" x", n), fmt.Sprintf("LTRIM visitors 0 %d", n-1))
}

// work queues jobs, and waits until the release has done each once and the worker sleeps again.
func (p *product) work(jobs int, release string) {
	p.t.Helper()
	var names []string
	for range jobs {
		name := fmt.Sprintf("job%02d", len(p.wanted))
		names, p.wanted = append(names, name), append(p.wanted, name+":"+release)
	}
	p.redis.Run(p.t, "RPUSH jobs "+strings.Join(names, " "))
	awaitEqual(p.t, "the jobs that were done", func() string {
		return fmt.Sprint(slices.Sorted(strings.FieldsSeq(readFile(p.t, p.dir+"/done"))))
	}, fmt.Sprint(p.wanted))
	p.awaitRunning("worker", 0, "")
}

// underTraffic fails the test if a request fails meanwhile.
func (p *product) underTraffic(meanwhile func(*traffic)) {
	p.t.Helper()
	lab.Await(p.t, "the proxy", func() error { _, err := fetch(p.url); return err })
	tr := traffic{served: map[string]int{}}
	ctx, stop := context.WithCancel(p.t.Context())
	var sending sync.WaitGroup
	sending.Go(func() { tr.send(ctx, p.url) })
	defer func() {
		stop()
		sending.Wait()
		if len(tr.failures) > 0 {
			p.t.Errorf("%d requests failed, the first with %s", len(tr.failures), tr.failures[0])
		}
	}()
	meanwhile(&tr)
}

func TestADayAndANightOfASmallProduct(t *testing.T) {
	t.Parallel()
	p := startProduct(t)
	const up = "docker-compose up --detach --wait"
	p.deploy("1", up)
	p.awaitRunning("worker", 0, "")

	// By day a release starts beside the old one, since a plain `up` stops every replica before it starts any.
	besideOld := `sh -ec 'old=$(docker-compose ps --quiet web); docker-compose up --detach --no-deps --no-recreate --scale web=6 %s'`
	p.underTraffic(func(tr *traffic) {
		p.setVisitors(3)
		awaitEqual(t, "the replicas that got requests", tr.replicas, 3)
		p.work(9, "1")

		p.deploy("2", fmt.Sprintf(besideOld, "--wait web; docker stop $old; docker rm $old"))
		p.awaitRunning("web", 3, "2")

		good := p.idsOf("web")
		p.deploy("bad", fmt.Sprintf(besideOld, "web"))
		bad := slices.DeleteFunc(p.idsOf("web"), func(id string) bool { return slices.Contains(good, id) })
		p.agent.awaitOutput("get web", " 3/6 ")
		p.deploy("2", "docker rm --force "+strings.Join(bad, " "))
		p.awaitRunning("web", 3, "2")

		_ = p.agent.Stop(syscall.SIGKILL)
		p.agent.Restart(t)
		p.setVisitors(2)
		p.awaitRunning("web", 2, "2")
	})

	// At night the owner deploys with a plain `up`, takes a bad release back, and restarts the engine.
	p.deploy("bad", "docker-compose up --detach")
	p.agent.awaitOutput("get web", "FailedRelease")
	p.deploy("3", up)
	p.awaitRunning("web", 2, "3")
	p.awaitRunning("worker", 0, "")
	p.work(2, "3")
	lab.Must(t, p.docker.Engine.Stop(syscall.SIGTERM))
	p.docker.Engine.Restart(t)
	lab.Await(t, "the engine", func() error { _, err := lab.Output(p.docker.Env(), "docker", "info"); return err })
	p.awaitRunning("web", 2, "3")

	p.underTraffic(func(*traffic) {
		p.setVisitors(4)
		p.work(4, "3")
		p.awaitRunning("web", 4, "3")
	})
}
