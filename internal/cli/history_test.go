package cli

import (
	"os"
	"strings"
	"testing"
	"time"

	"hpad/internal/status"
)

// aNight has a peak, a time with no data, and a time in which the agent was down.
func aNight() status.History {
	start := time.Date(2026, 3, 14, 2, 0, 0, 0, time.UTC)
	queue := []status.Axis{{Name: "queue", Target: 10}}
	history := status.History{Since: start, Until: start.Add(70 * time.Minute), PeriodSeconds: 60}
	events := map[int][]status.PointEvent{
		20: {{Reason: "SuccessfulRescale", Message: "New size: 6, from 2; reason: queue: 28 against 10, ratio 2.800, 56 in all, wants 6"}},
		35: {{Reason: "SuccessfulRescale", Message: "New size: 2, from 6; reason: queue: 3 against 10, ratio 0.300, 18 in all, wants 2"}},
		42: {{Reason: "FailedGetExternalMetric", Message: "queue: connection refused"}},
	}
	before := status.Point{}
	current := 2
	for minute := range 70 {
		load, replicas := 18.0, 2
		if minute >= 20 && minute < 35 {
			replicas = 6
		}
		if minute >= 20 && minute < 30 {
			load = 56
		}
		point := status.Point{
			Time: start.Add(time.Duration(minute) * time.Minute), AfterGap: minute == 62, Events: events[minute],
			Current: new(current), Ready: new(current), Replicas: &replicas, MinReplicas: 2, MaxReplicas: 10,
			Values: []*float64{new(load / float64(current))}, Targets: []*float64{new(10.0)}, Loads: []*float64{&load},
		}
		switch {
		case minute >= 42 && minute < 46:
			point.Values[0], point.Loads[0] = nil, nil
			point.Problems = []string{"FailedGetExternalMetric"}
		case minute > 52 && minute < 62:
			continue
		}
		history.Add(point, queue)
		history.ReplicaHours.Add(before, point)
		before, current = point, replicas
	}
	return history
}

func inUTC(t *testing.T) {
	t.Helper()
	local := time.Local
	time.Local = time.UTC
	t.Cleanup(func() { time.Local = local })
}

func TestTheGuideShowsWhatHistoryPrints(t *testing.T) {
	inUTC(t)
	var out strings.Builder
	if err := printHistory(&out, aNight()); err != nil {
		t.Fatal(err)
	}
	guide, err := os.ReadFile("../../docs/guides/history.md")
	if err != nil || !strings.Contains(string(guide), "```text\n"+out.String()+"```") {
		t.Errorf("the guide (%v) lacks\n%s", err, &out)
	}
}

func TestAHistoryAsCSVHasItsGapsAndNoFormula(t *testing.T) {
	inUTC(t)
	history := aNight()
	history.Points[0].Schedules = []string{"=1+1\x1b[2J"}
	var out strings.Builder
	if err := writeHistoryCSV(&out, history); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"time,replicas,ready,wanted,min,max,queue value,queue target,queue load,pause,schedules,deploy,problems,events\n",
		"2026-03-14T02:00:00.000Z,2,2,,2,10,9,10,18,,'=1+1",
		"2026-03-14T02:43:00.000Z,2,2,,2,10,,10,,,,,FailedGetExternalMetric,\n",
		"2026-03-14T02:53:00.000Z,,,,,,,,,,,,,\n2026-03-14T03:02:00.000Z,2,",
	} {
		if !strings.Contains(out.String(), want) || strings.Contains(out.String(), "\x1b") {
			t.Errorf("want %q in\n%s", want, &out)
		}
	}
}

func TestATimeOfDayIsTheLastOneThatHasPassed(t *testing.T) {
	now := time.Date(2026, 3, 14, 9, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"22:00":                "2026-03-13T22:00:00+01:00",
		"6:30":                 "2026-03-14T06:30:00+01:00",
		"2026-03-01":           "2026-03-01T00:00:00+01:00",
		"2026-03-01 22:00":     "2026-03-01T22:00:00+01:00",
		"2026-03-01T22:00:00Z": "2026-03-01T22:00:00Z",
	} {
		if got, err := parseLocalTime(text, now); err != nil || got.Format(time.RFC3339) != want {
			t.Errorf("%s: got %s and %v, want %s", text, got, err, want)
		}
	}
	if _, err := parseLocalTime("01/02/2026", now); err == nil {
		t.Error("an ambiguous date was taken")
	}
}

func TestAStretchThatHasNotEndedYetEndsNow(t *testing.T) {
	now := time.Date(2026, 3, 14, 6, 30, 0, 0, time.UTC)
	for _, c := range []struct{ since, until, wantSince, wantUntil string }{
		{"06:00", "07:00", "2026-03-14T06:00:00Z", ""},
		{"22:00", "07:00", "2026-03-13T22:00:00Z", ""},
		{"22:00", "06:00", "2026-03-13T22:00:00Z", "2026-03-14T06:00:00Z"},
		{"21:00", "22:00", "2026-03-13T21:00:00Z", "2026-03-13T22:00:00Z"},
		{"06:00", "2026-03-01", "2026-03-14T06:00:00Z", "2026-03-01T00:00:00Z"},
		{"90m", "now", "90m", "0s"},
	} {
		var since, until moment
		if since.Set(c.since) != nil || until.Set(c.until) != nil {
			t.Fatalf("%s to %s was refused", c.since, c.until)
		}
		if got := stretch(since, until, now); got.Since != c.wantSince || got.Until != c.wantUntil {
			t.Errorf("%s to %s: got %+v", c.since, c.until, got)
		}
	}
}
