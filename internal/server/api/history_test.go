package api

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/state"
	"hpad/internal/state/history"
	"hpad/internal/status"
)

func openHistory(t *testing.T) *history.Store {
	t.Helper()
	store, err := history.Open(t.TempDir(), history.Defaults())
	must(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func addSyncs(t *testing.T, store *history.Store, target state.Target, from time.Time, count int) {
	t.Helper()
	for i := range count {
		point := status.Point{Time: from.Add(time.Duration(i) * time.Second), Replicas: new(2)}
		must(t, store.Add(target, history.Entry{Point: point, PeriodSeconds: 1}))
	}
}

func TestTheClientJoinsThePagesOfAHistory(t *testing.T) {
	server, agent := newServer(t)
	start := time.Now().Add(-3 * time.Hour).Truncate(time.Hour)
	// The gap falls between the first page and the second, and between two hours.
	addSyncs(t, server.History, agent.snapshot.Target, start, 2000)
	addSyncs(t, server.History, agent.snapshot.Target, start.Add(time.Hour), 2501)
	client := Client{Address: listenWith(t, Access{}, server)}
	found, err := client.History(t.Context(), agent.snapshot.HPA.Key(), status.HistoryRequest{Since: "1d", Until: "1m"})
	must(t, err)
	got := fmt.Sprintf("%d points, more %t, gap %t, %.0f replica-seconds", len(found.Points), found.More, found.Points[2000].AfterGap, found.ReplicaHours.Used*3600)
	if want := "4501 points, more false, gap true, 8998 replica-seconds"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestABadRangeIsRefusedWithItsCause(t *testing.T) {
	server, _ := newServer(t)
	for query, want := range map[string]string{
		"since=yesterday":   `since must be a duration such as 90m or 7d, or a time such as 2026-03-14T09:00:00Z, and is "yesterday"`,
		"since=1h&until=2h": "must be before until",
		"step=-1s":          "step must be a duration",
	} {
		reply := send(server, localRequest(http.MethodGet, "/v1/policies/default/web/history?"+query, ""))
		if reply.Code != http.StatusBadRequest || !strings.Contains(reply.Body.String(), want) {
			t.Errorf("%s: got %d %s", query, reply.Code, reply.Body)
		}
	}
}

func TestAStandbyCopiesTheLeadersOldAndNewSyncs(t *testing.T) {
	access := Access{Token: "full"}
	leader, _ := newServer(t)
	target := state.Target{Kind: "Process", Name: "copied"}
	start := time.Now().AddDate(0, 0, -5).Truncate(24 * time.Hour)
	addSyncs(t, leader.History, target, start, 100)
	addSyncs(t, leader.History, target, time.Now().Add(-2*time.Hour), 10)
	_, err := leader.History.Tidy(time.Now())
	must(t, err)
	addSyncs(t, leader.History, target, time.Now().Add(-time.Minute), 10)
	address := "http://" + listenWith(t, access, leader)

	copied := openHistory(t)
	copier := HistoryCopier{Leader: &Leader{Address: func() string { return address }, Transport: http.DefaultTransport}, Leading: func() bool { return false }, History: copied, Log: hclog.NewNullLogger()}
	if err := copier.copyFromLeader(t.Context()); err == nil || !strings.Contains(err.Error(), "401") {
		t.Fatalf("without the token: %v", err)
	}
	copier.Access = access
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		copier.Run(ctx)
		close(stopped)
	}()
	defer func() {
		stop()
		<-stopped
	}()
	awaitPoints := func(want int) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			found, err := copied.Read(ctx, history.Query{Target: target, Since: start, Until: time.Now()})
			must(t, err)
			if len(found.Points) == want {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("the standby has %d points, want %d", len(found.Points), want)
			}
		}
	}
	awaitPoints(22)
	addSyncs(t, leader.History, target, time.Now().Add(-30*time.Second), 3)
	awaitPoints(25)
}
