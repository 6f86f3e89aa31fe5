package notify_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"hpad/internal/server/notify"
)

func refuse(code int, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if header != nil {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(code)
	}
}

func TestAMessageIsToldOnlyOnceItIsDelivered(t *testing.T) {
	inWorld(t, func(w *world) {
		w.faults = faults{queue: 90, answer: refuse(http.StatusBadGateway)}
		p := w.start(web)
		pass(time.Hour)
		equal(t, "the problem", fmt.Sprint(p.Problems()[0].Subject, ": ", p.Problems()[0].Message), "the receiver ops: it answers 502 Bad Gateway")
		equal(t, "the log lines", p.logged("cannot notify"), 1)

		p.kill()
		p = w.start(web)
		pass(time.Hour)
		w.set(func() { w.answer = nil }, lasting)
		w.heard("firing TooManyReplicas")
		equal(t, "the problems", len(p.Problems()), 0)

		w.set(func() { w.queue, w.answer = 40, refuse(http.StatusBadGateway) }, time.Hour)
		p.kill()
		w.set(func() { w.answer = nil }, 0)
		w.start(web)
		pass(long)
		w.heard("resolved TooManyReplicas")
	})
}

func TestAReceiverThatWasDownHearsOfWhatItMissed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.faults = faults{queue: 90, answer: refuse(http.StatusBadGateway)}
		w.start(web, with(func(r *notify.Config) { r.Kinds = []notify.Kind{"default", "scale"} }))
		pass(10*time.Minute - time.Second)
		w.set(func() { w.queue = 40 }, time.Hour)
		w.set(func() { w.answer = nil }, long)
		equal(t, "the message", w.heard("resolved TooManyReplicas, scaled SuccessfulRescale")[0].Events[0].Message,
			"ended after 10m0s, before it could be told: the metrics want 9 replicas, but maxReplicas allows no more than 4")
	})
}

func TestRetriesKeepToWhatTheReceiverAllows(t *testing.T) {
	inAnHour := func(w http.ResponseWriter, r *http.Request) {
		refuse(http.StatusServiceUnavailable, "Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))(w, r)
	}
	for _, c := range []struct {
		answer http.HandlerFunc
		want   string
	}{
		{refuse(http.StatusInternalServerError), "[5s 10s 20s 40s 1m0s 1m0s]"},
		{refuse(http.StatusTooManyRequests, "Retry-After", "soon"), "[5s 10s 20s 40s 1m0s 1m0s]"},
		{refuse(http.StatusTooManyRequests, "Retry-After", "64.57"), "[1m5s 1m5s 1m5s 1m5s 1m5s 1m5s]"},
		{inAnHour, "[1h0m0s]"},
		{refuse(http.StatusNotFound), "[5s 10s 20s 40s 1m20s 2m40s]"},
	} {
		inWorld(t, func(w *world) {
			w.faults = faults{queue: 90, answer: c.answer}
			w.start(web)
			pass(long)
			var waits []time.Duration
			requests := w.take()
			for i := range min(len(requests)-1, 6) {
				waits = append(waits, requests[i+1].time.Sub(requests[i].time))
			}
			equal(t, "the waits", fmt.Sprint(waits), c.want)
		})
	}
}

func TestAReceiverThatHangsDelaysNoScaleAndNoOtherReceiver(t *testing.T) {
	inWorld(t, func(w *world) {
		w.queue = 90
		w.answer = func(_ http.ResponseWriter, r *http.Request) {
			if r.Host == "hangs.test" {
				<-r.Context().Done()
			}
		}
		p := w.start(web, func(o *options) { o.receivers["hangs"] = receiver("http://hangs.test") })
		pass(lasting)
		w.heard("firing TooManyReplicas")
		pass(time.Hour)
		equal(t, "the problem", w.heard("firing FailedNotify")[0].Events[0].Message, "it does not answer within 10s")
		w.set(func() { w.queue = 10 }, 5*time.Minute+15*time.Second)
		equal(t, "the count", *p.Snapshots()[0].Count, 1)
		equal(t, "warnings of a slow listener", p.logged("stuck"), 0)
	})
}

func TestARestartDoesNotMendAReceiver(t *testing.T) {
	inWorld(t, func(w *world) {
		w.faults = faults{queue: 90, answer: func(w http.ResponseWriter, r *http.Request) {
			if r.Host == "down.test" {
				w.WriteHeader(http.StatusForbidden)
			}
		}}
		second := func(o *options) { o.receivers["second"] = receiver("http://down.test") }
		p := w.start(web, second)
		pass(10 * time.Minute)
		w.heard("firing TooManyReplicas", "firing FailedNotify")
		p.kill()
		w.set(func() { w.queue = 40 }, 0)
		p = w.start(web, second)
		pass(long)
		w.heard("resolved TooManyReplicas")

		// To remove it does.
		p.kill()
		w.start(web)
		pass(lasting)
		w.heard("resolved FailedNotify")
	})
}

func TestScalesKeepWithinTheRateLimitAndDelayNoTrouble(t *testing.T) {
	for url, most := range map[string]int{"https://a.environment.api.powerplatform.com/hook": 150, "https://ntfy.sh/topic": 30} {
		inWorld(t, func(w *world) {
			p := w.start(web, with(func(r *notify.Config) { r.URL, r.Kinds = url, []notify.Kind{"default", "scale"} }))
			for range 2 * time.Hour / (15 * time.Second) {
				// Someone keeps setting the count far above the maximum.
				w.set(func() { w.counts["shop/web"] = 10 + time.Now().Second() }, 15*time.Second)
			}
			if sent, scales := len(w.take()), p.logged("scaled: policy"); sent > most || sent < most/2 || scales < 100 {
				t.Errorf("%d scales made %d messages to %s", scales, sent, url)
			}
			w.set(func() { w.observeErr = errDown }, lasting)
			requests := w.take()
			equal(t, "the trouble was told", len(requests) > 0 && strings.Contains(requests[len(requests)-1].body, "FailedGetScale"), true)
		})
	}
}

func TestAMessageThatIsTooLargeListsFewerEvents(t *testing.T) {
	inWorld(t, func(w *world) {
		w.faults = faults{queue: 90, answer: func(w http.ResponseWriter, r *http.Request) {
			if r.ContentLength > 4000 {
				w.WriteHeader(http.StatusRequestEntityTooLarge)
			}
		}}
		w.start(many(40))
		pass(10 * time.Minute)
		equal(t, "omitted", w.heard("firing TooManyReplicas ×10")[0].Omitted, 30)
	})
}

func TestAURLFileIsCheckedAtOnceAndReadAgain(t *testing.T) {
	file := filepath.Join(t.TempDir(), "url")
	inWorld(t, func(w *world) {
		write := func(url string) { equal(t, "writing", os.WriteFile(file, []byte(url+"\n"), 0o600), nil) }
		w.answer = func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/deleted" {
				w.WriteHeader(http.StatusNotFound)
			}
		}
		p := w.start(web, with(func(r *notify.Config) { r.URL, r.URLFile = "", file }))
		equal(t, "the problem", strings.HasPrefix(p.Problems()[0].Message, "cannot read the URL file"), true)
		write("http://receiver.test/deleted")
		pass(10 * time.Second)
		equal(t, "the problems", len(p.Problems()), 0)
		w.set(func() { w.queue = 90 }, long)
		write("http://receiver.test/new")
		pass(5 * time.Second)
		w.heard("firing TooManyReplicas")
	})
}

func TestCredentialsAreSent(t *testing.T) {
	inWorld(t, func(w *world) {
		sender := notify.Sender{Transport: w}
		for _, config := range []notify.Config{
			{URL: "http://me:pw@receiver.test"},
			{URL: "http://receiver.test", Token: "tk", Headers: map[string]string{"x-key": "k"}},
		} {
			_, err := sender.Test(w.t.Context(), config)
			equal(t, "the error", err, nil)
		}
		requests := w.take()
		equal(t, "the password", requests[0].Header.Get("Authorization"), "Basic bWU6cHc=")
		equal(t, "the token and the header", requests[1].Header.Get("Authorization")+" "+requests[1].Header.Get("X-Key"), "Bearer tk k")
	})
}

func TestNoErrorHasAnyPartOfTheURL(t *testing.T) {
	var followed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer elsewhere.Close()
	for want, answer := range map[string]http.HandlerFunc{
		"it answers 400 Bad Request: no": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprint("no ", r.Host, r.URL, " ", r.URL.Path, " ", r.URL.Query(), r.Header), http.StatusBadRequest)
		},
		"it answers 307 Temporary Redirect, and hpad follows no redirect": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", elsewhere.URL+r.URL.Path)
			http.Error(w, elsewhere.URL+"/SECRET-too", http.StatusTemporaryRedirect)
		},
		"it answers 302 Found": refuse(http.StatusFound, "Location", "http://[SECRET"),
		"it cannot be reached": func(w http.ResponseWriter, r *http.Request) {
			connection, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(connection, r.RequestURI+"\r\n\r\n")
			connection.Close()
		},
	} {
		server := httptest.NewServer(answer)
		for _, rest := range []string{"/SEC", "/services/SECRET%20one/SECRET-two?sig=SECRET%2Fthree"} {
			config := notify.Config{URL: "http://user:SECRET-password@" + server.Listener.Addr().String() + rest, Headers: map[string]string{"X-Key": "SECRET-header"}}
			_, err := notify.NewSender(false).Test(t.Context(), config)
			if got := fmt.Sprint(err); !strings.HasPrefix(got, want) || strings.Contains(got, "SEC") || strings.Contains(got, server.Listener.Addr().String()) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		server.Close()
	}
	equal(t, "a redirect was followed", followed.Load(), false)
}
