package scrape_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"pgregory.net/rapid"

	"hpad/internal/policy/manifest"
	"hpad/internal/testutil/seeded"
	"hpad/internal/text"
	"hpad/sources"
	"hpad/sources/scrape"
)

const (
	plainText   = "text/plain; version=0.0.4"
	openMetrics = "application/openmetrics-text; version=1.0.0"
)

var busy = manifest.Identifier{Name: "busy"}

// replayer serves raw HTTP replies, and closes the connection after each. The last one is served from then on.
type replayer struct {
	request sources.Request
	replies chan string
	last    atomic.Value
}

func newReplayer(t *testing.T) *replayer {
	t.Helper()
	r := &replayer{replies: make(chan string, 2)}
	r.request = serveFrom(t, func(w http.ResponseWriter, _ *http.Request) {
		select {
		case reply := <-r.replies:
			r.last.Store(reply)
		default:
		}
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, r.last.Load())
			conn.Close()
		}
	})
	return r
}

// read returns the value with any doubt, or else the error.
func (r *replayer) read(t *testing.T, source sources.Source, replies ...string) string {
	for len(r.replies) > 0 {
		<-r.replies
	}
	for _, reply := range replies {
		r.replies <- reply
	}
	reading, err := source.Read(t.Context(), r.request)
	if err != nil {
		return "no data: " + err.Error()
	}
	return strings.TrimSpace(reading.Samples["a"].Value.String() + " " + reading.Doubt)
}

func withLength(contentType, page string) string {
	return fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s", contentType, len(page), page)
}

func withoutLength(contentType, page string) string {
	return fmt.Sprintf("HTTP/1.0 200 OK\r\nContent-Type: %s\r\n\r\n%s", contentType, page)
}

func TestEverySpellingOfAPageGivesTheSameValue(t *testing.T) {
	server := newReplayer(t)
	now := time.Now()
	for _, page := range []string{
		"busy 7",
		"busy 7\r\nother 1\r\n",
		"\ufeffbusy 7\n",
		"\n\n \tbusy\t 7e0 \n\n",
		"busy 7\n# the end",
		"# HELP busy a\n# HELP busy b\n# TYPE busy gauge\n# TYPE busy gauge\nbusy 7\n",
		"# TYPE busy gauge\nbusy{a=\"1\"} 3\n# TYPE other counter\nother 1\n# TYPE busy counter\nbusy{a=\"2\"} +4.\n",
		"busy 7\n# TYPE busy gauge\n",
		"#\n#busy 1\n## \"\n# HELP\n# TYPE\n# TYPE other what\n# HELP busy \\x \"\nbusy 7\n# EOF\n",
		`busy{} 1` + "\n" + `busy { a = "1" , } 2` + "\n" + `busy{a="2"b="\t\"} #\\"}4`,
		`{"busy"} 3` + "\n" + `{"a.b"="größe","busy"} 4` + "\n" + `{"other.name"} 1`,
		"other{query=\"one\nbusy 100\n\"} 1\nbusy{a=\"two\nlines\"} 7\n",
		"busy{a=\"1\",b=\"2\"} 7\nbusy{b=\"2\",a=\"1\",c=\"\"} 9\n",
		fmt.Sprintf("busy 3 %d\nbusy 7 %d\n", now.UnixMilli()-1000, now.UnixMilli()),
		"busy_too{a=b} 1\nnot_busy x\nsome-thing 1\nbusy 7\nother{a=1} 1\n",
		"busy 7\nother none\n",
		"other{a=\"" + strings.Repeat("x", 1<<20) + "\"} 1\nbusy 7\n",
	} {
		for _, reply := range []string{withLength(plainText, page), withoutLength("", page)} {
			if got := server.read(t, scrape.New(busy), reply); got != "7" {
				t.Errorf("%.300q: got %s", reply, got)
			}
		}
	}
	page := fmt.Sprintf("# TYPE busy gauge\n# UNIT busy \nbusy{a=\"1\"} 3 %d.5 # {id=\"x\"} 1 2\nbusy 4 # {} 1\n# EOF", now.Unix())
	if got := server.read(t, scrape.New(busy), withoutLength(openMetrics, page)); got != "7" {
		t.Errorf("OpenMetrics: got %s", got)
	}
}

func TestAPageThatMayLackAWantedSampleIsNoData(t *testing.T) {
	server := newReplayer(t)
	for _, rest := range []string{
		"bu", "busy", "busy{a=\"2", "busy{a=\"2\"}", "other{a=", "busy{a=2} 4\nother 1\n", "busy{a=\"2\"} 4,5\nother 1\n",
		"busy{a=\"2\"} 4 5 6\n", "busy{a=\"2\"} 1_0\n", "busy{a=\"2\",a=\"3\"} 4\n", "other 1busy{a=\"2\"} 4\nother 1\n",
		"other{a=\"open} 1\nbusy{a=\"2\"} 4\nother 1\n", "Internal Server Error\n", "KeyError: 'pool'\n", "<html>\n",
	} {
		if got := server.read(t, scrape.New(busy), withLength(plainText, "busy 3\n"+rest)); !strings.Contains(got, "not in Prometheus' text format") {
			t.Errorf("%q: got %s", rest, got)
		}
	}
	if got := server.read(t, scrape.New(busy), withLength(openMetrics, "busy 3\n")); !strings.Contains(got, "must end with # EOF") {
		t.Errorf("OpenMetrics: got %s", got)
	}
}

func TestACutIsToldFromAMissingNewlineInAReplyWithNoLength(t *testing.T) {
	server := newReplayer(t)
	whole := withoutLength(plainText, "busy{a=\"1\"} 30\nbusy{a=\"2\"} 40\n")
	cut := strings.TrimSuffix(whole, "0\n")
	source := scrape.New(busy)
	if got := server.read(t, source, cut, whole); got != "70" {
		t.Errorf("cut once: got %s", got)
	}
	if got := server.read(t, source, cut); !strings.Contains(got, "cut short") {
		t.Errorf("cut after a whole one: got %s", got)
	}
	if got := server.read(t, scrape.New(busy), cut, withoutLength(plainText, `busy{a="1"} 3`)); !strings.Contains(got, "cut short") {
		t.Errorf("cut twice: got %s", got)
	}
}

func TestALongLabelIsNotKept(t *testing.T) {
	page := "busy 1\nbusy{a=\"" + strings.Repeat("x", 1<<20) + "\"} -1\n"
	got := newReplayer(t).read(t, scrape.New(busy), withLength(plainText, page))
	if len(got) > 2*text.MessageSize || !strings.Contains(got, "is -1") {
		t.Errorf("got %d bytes: %.100s", len(got), got)
	}
}

// library serves a gauge of 70 in all, from Prometheus' own client library.
func library(name string) http.Handler {
	registry := prometheus.NewRegistry()
	gauge := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: "Jobs."}, []string{"pool.name"})
	registry.MustRegister(gauge, prometheus.NewHistogram(prometheus.HistogramOpts{Name: "age", Buckets: []float64{1}}))
	gauge.WithLabelValues("a").Set(30)
	gauge.WithLabelValues("b").Set(40)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{EnableOpenMetrics: true})
}

func TestANameWithDotsIsFoundInBothSpellings(t *testing.T) {
	request := serveFrom(t, library("queue.depth").ServeHTTP)
	for _, name := range []string{"queue.depth", "queue_depth"} {
		metric := manifest.Identifier{Name: name, Selector: &manifest.Selector{MatchLabels: map[string]string{"pool.name": "b"}}}
		if reading, err := scrape.New(metric).Read(t.Context(), request); reading.Samples["a"].Value != 40_000 {
			t.Errorf("%s: got %v and %v", name, reading.Samples, err)
		}
	}
}

func TestADamagedPageLowersNoValue(t *testing.T) {
	server := newReplayer(t)
	render := func(format string) string {
		request := httptest.NewRequest(http.MethodGet, "/", nil)
		request.Header.Set("Accept", format)
		recorder := httptest.NewRecorder()
		library("busy").ServeHTTP(recorder, request)
		return recorder.Body.String()
	}
	page := render(plainText)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	fmt.Fprint(packer, page)
	packer.Close()
	check := func(t rapid.TB, got, reply string) {
		if got != "70" && !strings.HasPrefix(got, "no data") {
			t.Fatalf("%q: got %s", reply, got)
		}
	}

	for _, whole := range []string{
		withLength(plainText, page),
		withoutLength(openMetrics, render(openMetrics)),
		withoutLength(plainText+"\r\nContent-Encoding: gzip", packed.String()),
		fmt.Sprintf("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(page), page),
	} {
		if got := server.read(t, scrape.New(busy), whole); got != "70" {
			t.Fatalf("%q: got %s", whole, got)
		}
		seeded.Check(t, func(rt *rapid.T) {
			reply := whole[:len(whole)-rapid.IntRange(1, len(whole)).Draw(rt, "lost")]
			check(rt, server.read(t, scrape.New(busy), reply), reply)
		})
	}

	// No reader could tell a changed name or digit from the truth, so only the syntax is damaged.
	for at := strings.Index(page, "# TYPE busy gauge\n") + len("# TYPE busy gauge"); at < len(page); at++ {
		if !strings.ContainsRune("{}=\" \n", rune(page[at])) {
			continue
		}
		for _, other := range []string{"", "\x00", `"`, `\`, "{", "}", "\n", "\xff"} {
			damaged := page[:at] + other + page[at+1:]
			check(t, server.read(t, scrape.New(busy), withLength(plainText, damaged)), damaged)
		}
	}
}
