//go:build e2e

package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/scaler"
)

const sleeper = "process: {web: {command: [sleep, '9999']}}\n"

var noExternalData = scaler.ExternalMetric.FailureReason()

func TestPromQLBadDataHoldsTheCountUntilGoodDataReturns(t *testing.T) {
	t.Parallel()
	q := newQueue(t, "30")
	a := startAgent(t, nil, policy("Process", "web", queueMetric), "--prometheus", q.URL, "-c", lab.Write(t, lab.Dir(t), "hpad.yaml", sleeper))
	a.awaitReady(3)

	holds := func(cause string) {
		t.Helper()
		a.awaitCondition(noExternalData, cause, "sum(queue)")
		equal(t, "the count with "+cause, *a.awaitSyncs(3).CurrentReplicas, 3)
		equal(t, "log lines about "+cause, a.linesWith("[WARN]", cause), 1)
	}
	if lab.MetricsFlavor(t) != lab.VictoriaMetrics { // it stores no NaN, so there the series stalls
		q.set("NaN")
		holds("is NaN")
	}
	q.set("-Inf")
	holds("is -Inf")
	q.set("30")
	a.awaitCondition(scaler.ValidMetricFound)
	before := a.linesWith("is empty")
	q.set("")
	a.awaitCondition(noExternalData, "is empty")
	equal(t, "the count with an empty result", *a.awaitSyncs(3).CurrentReplicas, 3)
	equal(t, "log lines about the empty result", a.linesWith("is empty"), before+1)
	_ = q.Stop(syscall.SIGKILL)
	holds("connection refused")

	q.set("10")
	q.Restart(t)
	a.awaitReady(1)
}

func TestPromQLPartialResultIsNoData(t *testing.T) {
	t.Parallel()
	skipOn(t, lab.VictoriaMetrics, "only a cluster of VictoriaMetrics gives partial results")
	// Nothing listens at the remote store, so Prometheus answers 200 with a warning.
	p := lab.OwnPrometheus(t, fmt.Sprintf("remote_read: [{url: 'http://127.0.0.1:%d/read', read_recent: true}]", lab.Port()))
	metric := strings.Replace(queueMetric, "sum(queue)", "sum(queue) or vector(0)", 1)
	a := startAgent(t, nil, policy("Process", "web", metric), "--prometheus", p.URL, "-c", lab.Write(t, lab.Dir(t), "hpad.yaml", sleeper))
	a.awaitCondition(noExternalData, "may be partial")
}

func TestPromQLNamedServersWithTLSBasicAuthAndAPathPrefix(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t)
	// The test server's certificate is a ready one for 127.0.0.1.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	lab.Must(t, err)
	lab.Write(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	lab.Write(t, dir, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	lab.Write(t, dir, "password", "open sesame\n")
	web := lab.Write(t, dir, "web.yml", `tls_server_config: {cert_file: cert.pem, key_file: key.pem}
basic_auth_users: {hpad: "$2b$04$kpDTmIS.D/C5uGOiJn5bie3XQ8XP638qkCt9ozdcwdUra2R30Zlze"}`)
	flags := []string{"--web.config.file", web, "--web.route-prefix", "/tenant"}
	if lab.MetricsFlavor(t) == lab.VictoriaMetrics {
		flags = []string{
			"-tls", "-tlsCertFile", dir + "/cert.pem", "-tlsKeyFile", dir + "/key.pem",
			"-httpAuth.username", "hpad", "-httpAuth.password", "open sesame", "-http.pathPrefix", "/tenant",
		}
	}
	secure, open := lab.OwnPrometheus(t, "", flags...), lab.OwnPrometheus(t, "")

	config := lab.Write(t, dir, "hpad.yaml", sleeper+fmt.Sprintf(`prometheus:
  open: {url: %q}
  secure:
    url: %q
    basic_auth: {username: hpad, password_file: password}
    tls_config: {ca_file: cert.pem}`, open.URL, strings.Replace(secure.URL, "http:", "https:", 1)+"/tenant/"))
	a := startAgent(t, nil, policy("Process", "web", `
  metric "External" "a" {
    source        = "open"
    query         = "vector(10)"
    average_value = 10
  }
  metric "Object" "b" {
    described_object "Queue" { name = "jobs" }
    source        = "secure"
    query         = "30"
    average_value = 10
  }`), "-c", config)
	a.awaitReady(3)
}
