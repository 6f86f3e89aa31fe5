package nomad

import (
	"fmt"
	"strings"
	"testing"
)

// history reads versions, oldest first. Each is a group's count, and then s for a scale, r for a new release,
// f for a failed rollout, x for a stop, t for a tag, and - if Nomad has dropped it.
func history(t *testing.T, text string) History {
	t.Helper()
	h, release := History{scales: map[string]scale{}}, strings.Count(text, "r")
	for i, word := range strings.Fields(text) {
		var count int
		if _, err := fmt.Sscanf(word, "%d", &count); err != nil {
			t.Fatal(err)
		}
		has := func(mark string) bool { return strings.Contains(word, mark) }
		release -= strings.Count(word, "r")
		v := Version{Number: uint64(i), Release: release, Stopped: has("x"), failed: has("f"), index: uint64(10*i + 10), counts: map[string]int{"web": count}}
		if has("s") {
			h.scales["web"] = scale{count, v.index + 1}
		}
		if has("t") {
			v.Tag = "mine"
		}
		if !has("-") {
			h.Versions = append([]Version{v}, h.Versions...)
		}
	}
	return h
}

func TestWhatADeployReplaced(t *testing.T) {
	for versions, want := range map[string]int{
		"1 8s 1r":      8,
		"1- 8s- 1r":    8,
		"1 8sf 1r":     8,
		"8 1":          8,
		"1 8s 2r 1r":   8,
		"1 8s 3s":      3,
		"1 8s 3s 1r":   3,
		"1 8s 8x 1":    1,
		"1 8s 1rf":     0,
		"3 5s 5rf 3r":  3,
		"1 8s 12r 1r":  12,
		"1 8s 1r 8s 8": 8,
	} {
		if got := history(t, versions).Replaced("web"); got != want {
			t.Errorf("%s: got %d, want %d", versions, got, want)
		}
	}
}

func TestWhenThePreviousReleaseIsFading(t *testing.T) {
	for versions, want := range map[string]int{
		"1 1r 2s 3s":                   0,
		"1 1r 2s 3s 4s":                2,
		"1- 1 1r 2s 3s 4s 5s":          1,
		"1t 1r 2s 3s 4s 5s":            0,
		"1 2s 3s 4s 5s 6s":             0,
		"1 1r 2s 3s 4s 5s 6s 7s":       0,
		"1- 1 1r 2s 3s 4s 5s 6s 7s 8s": 1,
	} {
		if _, left, found := history(t, versions).Fading(); found != (want > 0) || (found && left != want) {
			t.Errorf("%s: got %d and %t, want %d", versions, left, found, want)
		}
	}
}
