package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each stands in for a program's look at its files. Compose's has a profile that is off, and web depends on db.
var programs = map[string]string{
	"docker": `case "$*" in
  *"config --format json web") echo '{"name": "shop", "services": {"web": {}, "db": {}}}' ;;
  *"config --format json") echo '{"name": "shop", "services": {"web": {}, "db": {}, "worker": {}}}' ;;
  *) exit 1 ;;
esac`,
	"nomad": `echo '{"Job": {"ID": "shop", "TaskGroups": [{"Name": "web"}, {"Name": "cron"}]}}'`,
}

func TestACommandKeepsTheCountsOfWhatItDeploys(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	t.Setenv("NOMAD_NAMESPACE", "")
	for name, content := range map[string]string{
		"docker": "#!/bin/sh\n" + programs["docker"], "docker-compose": "#!/bin/sh\n" + programs["docker"], "nomad": "#!/bin/sh\n" + programs["nomad"],
		"a.yaml": "version: '3.8'\nservices: {web: {image: shop}}", "b.yaml": "services: {worker: {image: shop}, cron: {image: shop}}",
	} {
		if err := os.WriteFile(name, []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	const compose, all = "{ComposeService  shop/} ", "{  } "
	for given, want := range map[string]string{
		"docker compose up -d":                              compose + "docker compose up --scale db=2 --scale web=4 --scale worker=1 -d",
		"env A=1 docker --context x compose -p up -f up up": compose + "env A=1 docker --context x compose -p up -f up up --scale db=2 --scale web=4 --scale worker=1",
		"docker-compose up --wait -dt 5 --build web":        compose + "docker-compose up --scale db=2 --scale web=4 --wait -dt 5 --build web",
		"docker compose up web --no-deps --pull always":     compose + "docker compose up --scale web=4 web --no-deps --pull always",
		"docker compose up --scale web=9 --detach=true web": compose + "docker compose up --scale db=2 --scale web=9 --detach=true web",
		"docker compose restart":                            all + "docker compose restart",
		"./deploy.sh":                                       all + "./deploy.sh",
		"nomad job":                                         all + "nomad job",
		"nomad job run -detach shop.hcl":                    "{NomadGroup default shop/} nomad job run -preserve-counts -detach shop.hcl",
		"nomad run -namespace eu shop.hcl":                  "{NomadGroup eu shop/} nomad run -preserve-counts -namespace eu shop.hcl",
		"docker stack deploy --prune -c a.yaml,b.yaml shop": "{SwarmService  shop_} docker stack deploy --prune -c a.yaml,b.yaml shop --compose-file counts.yaml",
	} {
		plan, err := NewPlan(t.Context(), Command{Args: strings.Fields(given)})
		if err != nil {
			t.Fatalf("%s: %v", given, err)
		}
		args, _, err := plan.Keep(map[string]int{"web": 4, "db": 2, "worker": 0, "debug": 3})
		if got := fmt.Sprint(plan.Scope, " ", strings.Join(args, " ")); got != want || err != nil {
			t.Errorf("%s:\ngot  %s, %v\nwant %s", given, got, err, want)
		}
	}
	const want = `{"version":"3.8","services":{"web":{"deploy":{"replicas":4}},"worker":{"deploy":{"replicas":0}}}}`
	if got, _ := os.ReadFile(filepath.Join(dir, "counts.yaml")); string(got) != want {
		t.Errorf("the stack's counts are %s", got)
	}
}
