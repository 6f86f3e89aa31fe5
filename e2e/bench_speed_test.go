//go:build e2e && bench

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"hpad/e2e/internal/lab"
)

// spike is a job whose load can jump, and a Prometheus that scrapes how busy each of its replicas is.
type spike struct {
	nomad      *lab.Nomad
	prometheus *lab.Prometheus
	job        string
	// load is in percent of what one replica can take, which is also the most that it shows.
	load atomic.Int64
	// shown is when a scrape first had a replica over its target.
	shown atomic.Pointer[time.Time]
}

func newSpike(t *testing.T, nomad *lab.Nomad, scrape time.Duration) *spike {
	t.Helper()
	s := &spike{nomad: nomad, job: uniqueName()}
	s.load.Store(70)
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		running, _ := runningIn(nomad, s.job)
		busy := min(s.load.Load()/int64(max(running, 1)), 100)
		if busy > 70 {
			s.shown.CompareAndSwap(nil, new(time.Now()))
		}
		fmt.Fprintln(w, "busy", busy)
	}))
	t.Cleanup(exporter.Close)
	s.prometheus = lab.OwnPrometheus(t, fmt.Sprintf("scrape_configs: [{job_name: load, scrape_interval: %s, static_configs: [{targets: [%q]}]}]", scrape, exporter.Listener.Addr()))
	t.Cleanup(func() { _, _, _ = nomad.API.Jobs().Deregister(s.job, true, nil) })
	return s
}

// deploy waits until the job's first deployment has ended, and its metric is there.
func (s *spike) deploy(t *testing.T, update, policy string) {
	t.Helper()
	register(t, s.nomad, []string{s.job}, update, func(int) string { return policy })
	s.await(t, 1)
	j := job{control{t: t}, s.nomad, "default", s.job}
	awaitEqual(t, "an open deployment", func() bool { return j.deploymentStatus() == "running" }, false)
	awaitEqual(t, "a scrape", func() bool {
		reply, _ := fetch(s.prometheus.URL + "/api/v1/query?query=busy")
		return strings.Contains(reply, `"70"`)
	}, true)
}

func (s *spike) await(t *testing.T, replicas int) {
	t.Helper()
	for giveUp := time.Now().Add(lab.Patience); time.Now().Before(giveUp); time.Sleep(25 * time.Millisecond) {
		if running, _ := runningIn(s.nomad, s.job); running >= replicas {
			return
		}
	}
	t.Fatalf("%d replicas never ran", replicas)
}

// warmUp ends at a random point of the second, since scrapes and syncs each keep to their own.
func warmUp() { time.Sleep(3*time.Second + rand.N(time.Second)) }

func benchStep(t *testing.T) {
	nomad := lab.OwnNomad(t, lab.NomadOptions{})
	forEach(t, func(t *testing.T, c contestant) {
		// The figure is spread evenly over a period, so it takes more rounds.
		for range 3 * *rounds {
			t.Run("", func(t *testing.T) {
				s, scaled := newSpike(t, nomad, time.Second), make(chan time.Time, 100)
				s.deploy(t, noDeployments, c.policy(scaling{query: "busy", target: 70, period: time.Second}))
				time.Sleep(rand.N(time.Second))
				c.start(t, behindProxy(t, nomad.Address, func(r *http.Request) {
					if r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, "/scale") {
						scaled <- time.Now()
					}
				}), s.prometheus.URL)
				warmUp()
				s.load.Store(100)
				s.await(t, 2)
				record("a step, to the scale request, at a period of 1 s", c.name, "s", (<-scaled).Sub(*s.shown.Load()).Seconds())
			})
		}
	})
}

// race is a load that needs 8 replicas at once, where 1 runs.
type race struct {
	work, update string
	scrape       time.Duration
}

func (r race) run(t *testing.T, nomad *lab.Nomad, c contestant, burst string, env ...string) {
	t.Helper()
	s := newSpike(t, nomad, r.scrape)
	s.deploy(t, r.update, c.policy(scaling{query: "busy", target: 70, period: time.Second, burst: burst}))
	time.Sleep(rand.N(time.Second))
	c.start(t, nomad.Address, s.prometheus.URL, env...)
	warmUp()
	began := time.Now()
	s.load.Store(8 * 70)
	s.await(t, 8)
	record(r.work, c.name, "s until 8 run", time.Since(began).Seconds())

	time.Sleep(r.scrape + 3*time.Second)
	status, _, err := nomad.API.Jobs().ScaleStatus(s.job, nil)
	lab.Must(t, err)
	peak := status.TaskGroups["web"].Desired
	for _, event := range status.TaskGroups["web"].Events {
		peak = max(peak, int(event.PreviousCount))
	}
	record(r.work, c.name, "highest count", float64(peak))
}

func benchSaturated(t *testing.T) {
	nomad, bursting := lab.OwnNomad(t, lab.NomadOptions{}), ours
	bursting.name = "hpad with burst"
	for _, r := range []race{
		{"saturated, no deployments", noDeployments, time.Second},
		{"saturated, default update block", "", time.Second},
		{"saturated, scraped every 15 s", noDeployments, 15 * time.Second},
	} {
		burst := fmt.Sprintf("saturation = 99\nsettle_seconds = %.0f", r.scrape.Seconds())
		for range *rounds {
			t.Run("burst", func(t *testing.T) { r.run(t, nomad, bursting, burst, "HPAD_NOMAD__BYPASS_DEPLOYMENTS=true") })
			forEach(t, func(t *testing.T, c contestant) { r.run(t, nomad, c, "") })
		}
	}
}

func benchCompose(t *testing.T) {
	const work, count = "Compose, 1 to 20", 20
	for range *rounds {
		t.Run("hpad", func(t *testing.T) {
			p := upProject(t, idleService)
			a := startAgent(t, p.docker.Env(), p.policy(steadyMemory))
			a.awaitReady(1)
			began := time.Now()
			_, err := lab.Output(nil, "hpad", "pause", "web", "--replicas", fmt.Sprint(count), "--address", a.client.Address)
			lab.Must(t, err)
			for a.linesWith("scaled", fmt.Sprint("to=", count)) == 0 && time.Since(began) < lab.Patience {
				time.Sleep(10 * time.Millisecond)
			}
			record(work, "hpad", "s", time.Since(began).Seconds())
			equal(t, "replicas", p.running(), count)
		})
		t.Run("compose", func(t *testing.T) {
			p := upProject(t, idleService)
			began := time.Now()
			p.compose("up", "--detach", "--scale", fmt.Sprint("web=", count))
			record(work, "docker compose up --scale", "s", time.Since(began).Seconds())
			equal(t, "replicas", p.running(), count)
		})
	}
}
