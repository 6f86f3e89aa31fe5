package nomad

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestWhatIsNeededFollowsTheSettings(t *testing.T) {
	const least = `"list-jobs", "read-job", "scale-job"`
	inShop := Work{Namespaces: []string{"shop"}}
	for name, c := range map[string]struct {
		config       Config
		work         Work
		capabilities string
		// An optional right is in parentheses.
		want string
	}{
		"the least":                     {Config{}, inShop, least, "(tag-job-version) (fail-deployment)"},
		"the least, with no extras":     {Config{TagReleases: new(0), BypassDeployments: new(false)}, inShop, least, ""},
		"extras that were asked for":    {Config{TagReleases: new(2), BypassDeployments: new(true)}, inShop, least, "tag-job-version (fail-deployment) submit-job"},
		"submit-job stands for others":  {Config{BypassDeployments: new(true)}, inShop, `"list-jobs", "read-job", "submit-job"`, ""},
		"a plan alone bypasses nothing": {Config{TagReleases: new(0), BypassDeployments: new(true)}, inShop, least + `, "plan-job"`, "(fail-deployment) submit-job"},
		"no list, with no search":       {Config{}, inShop, `"read-job", "submit-job"`, "(list-jobs)"},
		"no list, with a search":        {Config{}, Work{Searches: true, Searched: []string{"shop"}}, `"read-job", "submit-job"`, "list-jobs"},
		"a search by scaling policies":  {Config{}, Work{Searches: true, Searched: []string{"shop"}}, `"read-job", "submit-job", "list-scaling-policies", "read-scaling-policy"`, "(list-jobs)"},
		"a namespace that Nomad hides":  {Config{}, Work{Searches: true}, `"scale-job", "submit-job"`, "list-jobs read-job"},
		"one that is only to be read":   {Config{}, Work{Searches: true}, `"read-job"`, ""},
		"the agent's default namespace": {Config{Namespace: "shop"}, Work{Namespaces: []string{"", "shop"}}, `"list-jobs", "submit-job"`, "read-job"},
	} {
		var policy policyRules
		if err := json.Unmarshal([]byte(`{"Namespaces": [{"Name": "shop", "Capabilities": [`+c.capabilities+`]}]}`), &policy); err != nil {
			t.Fatal(err)
		}
		cluster, err := New(t.Context(), c.config)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, missing := range cluster.missingFrom(newACL([]policyRules{policy}), c.work) {
			if missing.Optional {
				missing.Right = "(" + missing.Right + ")"
			}
			got = append(got, missing.Right)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
