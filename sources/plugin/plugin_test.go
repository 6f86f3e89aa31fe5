//go:build unix

package plugin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	backend "hpad/internal/backend/plugin"
	"hpad/internal/policy/manifest"
	"hpad/scaler"
	"hpad/sources"
	"hpad/sources/plugin"
)

func read(t *testing.T, script string, kind scaler.MetricType, id manifest.Identifier) scaler.Reading {
	t.Helper()
	path := filepath.Join(t.TempDir(), "hpad-source-test")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	request := sources.Request{Metric: scaler.Metric{Type: kind}, Replicas: []scaler.Replica{{ID: "a", State: scaler.Running}}}
	reading, err := plugin.New(backend.Program(path), "default", id).Read(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return reading
}

func TestAReplyThatOnlyLooksLowIsDoubted(t *testing.T) {
	hourAgo := time.Now().Add(-time.Hour).Format(time.RFC3339)
	for reply, want := range map[string]struct {
		value scaler.Milli
		doubt string
	}{
		`{"value": 0.0003}`:                                            {1, ""},
		`{"value": -245}`:                                              {0, "the value is -245"},
		`{"value": 2, "ageSeconds": 100}`:                              {2000, ""},
		`{"value": 2, "ageSeconds": 400}`:                              {2000, "400 s old"},
		`{"value": 2, "ageSeconds": 1e300}`:                            {2000, "s old"},
		`{"value": 2, "doubt": "a shard is down"}`:                     {2000, "a shard is down"},
		`{"replicas": {"a": {"value": -3}}}`:                           {0, "the value of a is -3"},
		`{"replicas": {"a": {"value": 3, "time": "` + hourAgo + `"}}}`: {3000, "the value of a has stalled"},
	} {
		kind := scaler.ExternalMetric
		if strings.Contains(reply, "replicas") {
			kind = scaler.PodsMetric
		}
		reading := read(t, fmt.Sprintf("echo '%s'", reply), kind, manifest.Identifier{Name: "jobs"})
		value := reading.Samples["a"].Value
		if reading.Value != nil {
			value = *reading.Value
		}
		if value != want.value || !strings.Contains(reading.Doubt, want.doubt) || (reading.Doubt == "") != (want.doubt == "") {
			t.Errorf("%s: got %s and %q, want %+v", reply, value, reading.Doubt, want)
		}
	}
}

func TestAPluginIsToldOfTheObject(t *testing.T) {
	metric := manifest.Metric{Object: &manifest.ObjectMetric{DescribedObject: manifest.Reference{Kind: "Queue", Name: "mail"}}}
	reading := read(t, `echo "{\"value\": $(grep -c '"labels":{"queue":"mail"}')}"`, scaler.ObjectMetric, plugin.Identify(metric))
	if *reading.Value != 1000 {
		t.Error(`the request lacks the label queue="mail"`)
	}
}
