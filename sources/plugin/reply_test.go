//go:build unix

package plugin_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	backend "hpad/internal/backend/plugin"
	"hpad/internal/policy/manifest"
	"hpad/internal/testutil/seeded"
	"hpad/internal/text"
	"hpad/scaler"
	"hpad/sources"
	"hpad/sources/plugin"
)

// reader returns a function that reads a metric of the replicas a and b, from a plugin that gives a reply.
func reader(t *testing.T) func(kind scaler.MetricType, reply string) (scaler.Reading, error) {
	t.Helper()
	program := filepath.Join(t.TempDir(), "hpad-source-file")
	if err := os.WriteFile(program, []byte("#!/bin/sh\nexec cat \"$0.reply\""), 0o700); err != nil {
		t.Fatal(err)
	}
	return func(kind scaler.MetricType, reply string) (scaler.Reading, error) {
		if err := os.WriteFile(program+".reply", []byte(reply), 0o600); err != nil {
			return scaler.Reading{}, err
		}
		replicas := []scaler.Replica{{ID: "a", State: scaler.Running}, {ID: "b", State: scaler.Running}}
		source := plugin.New(backend.Program(program), "default", manifest.Identifier{Name: "jobs"})
		return source.Read(t.Context(), sources.Request{Metric: scaler.Metric{Type: kind}, Replicas: replicas})
	}
}

func TestNoLongTextOfAReplyIsKept(t *testing.T) {
	read := reader(t)
	for reply, want := range map[string]string{
		`{"error": "the cause LONG"}`:                      "the cause",
		`{"error": "down", "warning": "LONG"}`:             "down",
		`{"empty": true, "doubt": "LONG"}`:                 "not taken as zero",
		`{"value": 1, "doubt": "LONG"}`:                    "<nil>",
		`{"value": 1, "warning": "LONG"}`:                  "<nil>",
		`{"value": 1, "replicas": {"LONG": {"value": 1}}}`: "<nil>",
		`{"value": LONG}`:                                  "out of range",
		`{"replicas": {"a": {"time": "LONG"}}}`:            "parsing time",
	} {
		reading, err := read(scaler.ExternalMetric, strings.Replace(reply, "LONG", strings.Repeat("7", 3<<20), 1))
		if kept := fmt.Sprint(reading, err); len(kept) > 2*text.MessageSize || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %d bytes and %.300v, want %q", reply, len(kept), err, want)
		}
	}
}

func TestAReplyWithNoClearValueIsNoData(t *testing.T) {
	read := reader(t)
	for _, reply := range []string{`null`, `{}`, `{"value": null}`, `{"value": ""}`, `{"empty": null}`, `{"value": 25, "empty": true}`} {
		if _, err := read(scaler.ExternalMetric, reply); err == nil || errors.Is(err, sources.ErrEmpty) {
			t.Errorf("%s: got %v", reply, err)
		}
	}
}

func TestADamagedReplyLowersNoValue(t *testing.T) {
	read := reader(t)
	for kind, whole := range map[scaler.MetricType]string{
		scaler.ExternalMetric: `{"value": 25, "ageSeconds": 3, "warning": "slow"}`,
		scaler.PodsMetric:     `{"replicas": {"a": {"value": 25, "time": "2026-03-01T12:00:00Z"}, "b": {"value": 25}}}`,
	} {
		if _, err := read(kind, whole); err != nil {
			t.Fatal(err)
		}
		seeded.Check(t, func(t *rapid.T) {
			damage := seeded.DamageJSON(t, []byte(whole))
			reading, err := read(kind, string(damage.Reply))
			isLower := errors.Is(err, sources.ErrEmpty) || reading.Value != nil && *reading.Value < 25_000
			for _, sample := range reading.Samples {
				isLower = isLower || sample.Value < 25_000
			}
			if isLower {
				t.Fatalf("%s: got %+v and %v", damage, reading, err)
			}
		})
	}
}
