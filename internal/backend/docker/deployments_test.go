package docker

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/docker/docker/api/types/container"

	"hpad/internal/policy/composefile"
)

func TestOnlyALaterDeployOfTheServiceReplacesItsFiles(t *testing.T) {
	filesIn := func(dir string, names ...string) composefile.Location {
		at := composefile.Location{WorkingDir: dir}
		for _, name := range names {
			at.Files = append(at.Files, filepath.Join(dir, name))
			if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		return at
	}
	dir := t.TempDir()
	own, release := filesIn(dir, "a", "b"), filesIn(t.TempDir(), "a")
	added, tool := filesIn(dir, "a", "b", "c"), filesIn(dir, "a", "c")
	gone := composefile.Location{Files: []string{filepath.Join(dir, "gone")}}
	clone := new(Backend).deploySourceOf(container.Summary{Created: 9}, map[string]string{CloneLabel: "image", DeployedLabel: "1", ConfigFilesLabel: release.Files[0]})

	for name, c := range map[string]struct {
		own   composefile.Location
		other deploySource
		want  composefile.Location
	}{
		"a later release":                     {own, deploySource{release, 6}, release},
		"an earlier one, after a rollback":    {own, deploySource{release, 4}, own},
		"a late clone of an earlier one":      {own, clone, own},
		"an added override":                   {own, deploySource{added, 6}, added},
		"a tool's files":                      {own, deploySource{tool, 6}, own},
		"a later release that is gone":        {own, deploySource{gone, 6}, own},
		"any that is there, for its own gone": {gone, deploySource{release, 4}, release},
	} {
		if got := newestFiles(deploySource{c.own, 5}, []deploySource{c.other}); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
