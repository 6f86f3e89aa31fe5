package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
)

func TestAPolicyInAJobCanNameNoOtherTargetAndNoServer(t *testing.T) {
	const other = `{"kind": "NomadGroup", "name": "bank/vault"}`
	for _, c := range []struct{ group, hpa, want string }{
		{"web", `{"target": {"NomadGroup": {"name": "shop/web"}}}`, "prod NomadGroup/shop/web"},
		{"web", `{"target": {"Deployment": {"name": "shop"}}}`, "prod NomadGroup/shop/web"},
		{"web", `{"target": {"NomadGroup": {"name": "shop/db"}}}`, "can scale nothing else"},
		{"web", `{"target": {"Process": {"name": "shop"}}}`, "can scale nothing else"},
		{"web", `{"target": [{"NomadGroup": {"name": "shop/web"}}, {"NomadGroup": {"name": "bank/vault"}}]}`, "can scale nothing else"},
		{"web", `{"mine": {"namespace": "bank"}}`, "is in that one's namespace"},
		{"web", `{"scale_target_ref": ` + other + `}`, "unknown field"},
		{"web", `{"scaleTargetRef": ` + other + `}`, "unknown field"},
		{"web", `{"metric": {"External": {"up": {"value": 1, "url": "http://elsewhere"}}}}`, "unknown field"},
		{"bank/vault", `{"min_replicas": 2}`, "whose name has a slash"},
	} {
		block := manifest.ScalingBlock{Namespace: "prod", Job: "shop", Group: c.group}
		block.SetJSON(tree.NewScalar(tree.Pos{}, `{"min": 1, "max": 4, "policy": {"hpa": `+c.hpa+`}}`))
		set := manifest.ReadScalingBlock(block)
		got := fmt.Sprint(set.Problems.Err())
		if set.Problems.Err() == nil {
			got = fmt.Sprint(set.HPAs[0].Metadata.Namespace, " ", set.HPAs[0].Spec.ScaleTargetRef)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.hpa, got, c.want)
		}
	}
}
