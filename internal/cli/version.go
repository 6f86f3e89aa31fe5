package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// build is what the Go toolchain stamped into the binary. Built outside a clone, it has no commit.
type build struct {
	// Version is the commit's tag, or else Go's pseudo-version for it.
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Time     string `json:"commitTime,omitempty"`
	Modified *bool  `json:"modified,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() build {
	info, _ := debug.ReadBuildInfo()
	return buildOf(cmp.Or(info, &debug.BuildInfo{}))
}

func buildOf(info *debug.BuildInfo) build {
	b := build{Version: info.Main.Version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if b.Version == "" || b.Version == "(devel)" {
		b.Version = "unknown"
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			b.Commit = setting.Value
		case "vcs.time":
			b.Time = setting.Value
		case "vcs.modified":
			b.Modified = new(setting.Value == "true")
		}
	}
	return b
}

func (b build) String() string {
	source := "unknown: it was not built in a clone, or with -buildvcs=false"
	if b.Commit != "" {
		source = b.Commit + " of " + b.Time
	}
	if b.Modified != nil && *b.Modified {
		source += ", with uncommitted changes"
	}
	return fmt.Sprintf("hpad %s\ncommit %s\nbuilt with %s for %s\n", b.Version, source, b.Go, b.Platform)
}

func versionCommand() *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Print the commit that this binary was built from", Args: cobra.NoArgs}
	format := outputFlag(command, asText, asJSON)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *format == asJSON {
			return writeAs(command.OutOrStdout(), *format, thisBuild())
		}
		_, err := fmt.Fprint(command.OutOrStdout(), thisBuild())
		return err
	}
	return command
}
