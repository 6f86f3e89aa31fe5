//go:build e2e && bench

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"hpad/e2e/internal/lab"
)

const (
	costPeriod = 10 * time.Second
	// A round is a whole number of periods, and of hpad's blocking lists, so that each has as much work.
	costRound = 3 * costPeriod
	// punctual is how far from one period after the last a policy's query may come.
	punctual = 100 * time.Millisecond
)

func benchIdle(t *testing.T) {
	nomad, prometheus := lab.OwnNomad(t, lab.NomadOptions{}), lab.OwnPrometheus(t, "")
	forEach(t, func(t *testing.T, c contestant) {
		record("idle", c.name, "MB of binary", c.megabytes(t))
		var entrants []entrant
		for range *rounds {
			entrants = append(entrants, c.start(t, nomad.Address, prometheus.URL))
		}
		time.Sleep(costRound)
		for _, e := range entrants {
			e.recordMemory(t, "idle", c.name)
		}
	})
}

// queries is what a Prometheus was asked.
type queries struct {
	mu   sync.Mutex
	last map[string]time.Time
	// Of the queries that came again, onTime came one period after the last time.
	again, onTime int
}

// watch holds any query that has the word hang, for as long as its asker waits.
func (q *queries) watch(r *http.Request) {
	now := time.Now()
	body, _ := io.ReadAll(r.Body)
	form, _ := url.ParseQuery(string(body))
	query := form.Get("query")
	if strings.Contains(query, "hang") {
		<-r.Context().Done()
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if last, found := q.last[query]; found {
		q.again++
		if (now.Sub(last) - costPeriod).Abs() <= punctual {
			q.onTime++
		}
	}
	q.last[query] = now
}

// take returns the counts since the last call.
func (q *queries) take() (again, onTime float64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	again, onTime, q.again, q.onTime = float64(q.again), float64(q.onTime), 0, 0
	return again, onTime
}

const unplaceable = "constraint {\nattribute = \"${node.class}\"\nvalue = \"none\"\n}"

// crowd is many groups with a query each. No machine that this runs on has room for their replicas, so those wait to be placed.
type crowd struct {
	work          string
	groups        int
	hanging       int
	defaultLimits bool
}

func (cr crowd) run(t *testing.T, c contestant) {
	nomad, asked := lab.OwnNomad(t, lab.NomadOptions{DefaultLimits: cr.defaultLimits}), &queries{last: map[string]time.Time{}}
	prometheus := behindProxy(t, lab.OwnPrometheus(t, "").URL, asked.watch)
	register(t, nomad, jobNames(cr.groups), noDeployments+unplaceable, func(i int) string {
		// Its value moves within the tolerance, so each sync has something new to show and nothing to write.
		query := fmt.Sprintf("vector(70 + (time() + %d) %% 3)", i)
		if i < cr.hanging {
			query += " or hang"
		}
		return c.policy(scaling{query: query, target: 70, period: costPeriod})
	})
	nomad.API.Close() // its idle connections would count against the limit
	e := c.start(t, nomad.Address, prometheus)
	time.Sleep(3*costPeriod + time.Duration(cr.groups)*14*time.Millisecond)

	for range *rounds {
		asked.take()
		cpu := e.cpuSeconds(t)
		time.Sleep(costRound)
		again, onTime := asked.take()
		record(cr.work, c.name, "CPU-s a minute", (e.cpuSeconds(t)-cpu)/costRound.Minutes())
		e.recordMemory(t, cr.work, c.name)
		record(cr.work, c.name, "connections to Nomad", e.connectionsTo(t, nomad.Address))
		record(cr.work, c.name, "% of syncs made", 100*again/float64(cr.groups-cr.hanging)/float64(costRound/costPeriod))
		record(cr.work, c.name, "% of those on time", 100*onTime/max(again, 1))
	}
}

func benchThousand(t *testing.T) { forEach(t, crowd{work: "1,000 groups", groups: 1000}.run) }

func benchConnectionLimit(t *testing.T) {
	forEach(t, crowd{work: "1,000 groups, 100 connections allowed", groups: 1000, defaultLimits: true}.run)
}

func benchHanging(t *testing.T) {
	forEach(t, crowd{work: "1,000 groups, 100 queries hang", groups: 1000, hanging: 100}.run)
}

func benchTenThousand(t *testing.T) { crowd{work: "10,000 groups", groups: 10_000}.run(t, ours) }

func benchCPU(t *testing.T) {
	const work = "100 groups on CPU"
	nomad, names := lab.OwnNomad(t, lab.NomadOptions{AllocationStats: true, Patient: true}), jobNames(100)
	forEach(t, func(t *testing.T, c contestant) {
		register(t, nomad, names, noDeployments, func(int) string { return c.policy(scaling{target: 70, period: costPeriod}) })
		for _, name := range names {
			awaitEqual(t, "a replica", func() int { running, _ := runningIn(nomad, name); return running }, 1)
		}
		var requests, stats atomic.Int64
		e := c.start(t, behindProxy(t, nomad.Address, func(r *http.Request) {
			if requests.Add(1); strings.HasSuffix(r.URL.Path, "/stats") {
				stats.Add(1)
			}
		}), "http://127.0.0.1:1")
		time.Sleep(3 * costPeriod)
		for range *rounds {
			requests.Store(0)
			cpu := e.cpuSeconds(t)
			time.Sleep(costRound)
			record(work, c.name, "CPU-s a minute", (e.cpuSeconds(t)-cpu)/costRound.Minutes())
			record(work, c.name, "requests a minute", float64(requests.Load())/costRound.Minutes())
		}
		if stats.Load() == 0 {
			t.Error("no replica was measured")
		}
	})
}
