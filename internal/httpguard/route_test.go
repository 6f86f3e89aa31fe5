package httpguard

import (
	"fmt"
	"strings"
	"testing"
)

func TestARouteNamesWhatAReplyLacks(t *testing.T) {
	route := Require("GET /job", "Stop", "Groups.*.Name,Count", "Groups.*.Scaling?.Max")
	for reply, want := range map[string]string{
		`{"Stop": false, "Groups": []}`:                                           "<nil>",
		`{"Stop": false, "Groups": [{"Name": "", "Count": 0, "Scaling": null}]}`:  "<nil>",
		`{"Stop": false, "Groups": [{"Name": "web", "Count": 1, "Scaling": {}}]}`: "no Groups.0.Scaling.Max",
		`{"Stop": false, "Groups": {"web": {"Name": "web", "Count": null}}}`:      "no Groups.web.Count",
		`{"Stop": false, "Groups": [{"Name": "web", "Count": 1}, null]}`:          "no Groups.1",
		`{"Groups": []}`: "no Stop",
		`null`:           "the reply is null",
	} {
		if got := fmt.Sprint(route.check([]byte(reply))); !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %s, want %s", reply, got, want)
		}
	}
}
