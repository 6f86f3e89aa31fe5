package compose

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestARetryWaitsLongerEachTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r retry
		bad, fixed := release{image: "bad"}, release{image: "fixed"}
		waitsFor := func(of release, want time.Duration) {
			t.Helper()
			r.failed(of, errors.New("it exited"))
			began := time.Now()
			for r.wait(of) != "" {
				time.Sleep(time.Second)
			}
			if got := time.Since(began); got != want {
				t.Errorf("waited for %s, want %s", got, want)
			}
		}
		for _, seconds := range []time.Duration{10, 20, 40, 80, 160, 300, 300} {
			waitsFor(bad, seconds*time.Second)
		}
		time.Sleep(11 * time.Minute)
		waitsFor(bad, 10*time.Second)

		r.failed(bad, errors.New("it exited"))
		if wait := r.wait(fixed); wait != "" {
			t.Errorf("another release waits too: %s", wait)
		}
		waitsFor(fixed, 10*time.Second)
	})
}
