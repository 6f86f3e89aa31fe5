package cli

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestTheVersionSaysOnlyWhatIsKnown(t *testing.T) {
	stamped := func(version, modified string) *debug.BuildInfo {
		return &debug.BuildInfo{Main: debug.Module{Version: version}, Settings: []debug.BuildSetting{
			{Key: "vcs.revision", Value: "0a1b"}, {Key: "vcs.time", Value: "2026-01-02T03:04:05Z"}, {Key: "vcs.modified", Value: modified},
		}}
	}
	for want, info := range map[string]*debug.BuildInfo{
		"hpad v1.2.3\ncommit 0a1b of 2026-01-02T03:04:05Z\n":                                 stamped("v1.2.3", "false"),
		"hpad v1.2.3+dirty\ncommit 0a1b of 2026-01-02T03:04:05Z, with uncommitted changes\n": stamped("v1.2.3+dirty", "true"),
		"hpad unknown\ncommit unknown":                                                       {Main: debug.Module{Version: "(devel)"}},
	} {
		if got := buildOf(info).String(); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want it to begin with %q", got, want)
		}
	}
}
