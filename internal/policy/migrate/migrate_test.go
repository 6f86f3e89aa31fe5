package migrate

import (
	"fmt"
	"strings"
	"testing"

	"hpad/internal/policy/manifest"
)

// queue writes a Prometheus check, with more in its body and in its strategy.
func queue(name, body, strategy string) string {
	return fmt.Sprintf("check %q {\nsource = \"prometheus\"\nquery = \"up\"\n%s\nstrategy \"target-value\" {\ntarget = 5\n%s\n}\n}\n", name, body, strategy)
}

func resource(query string, target float64) string {
	return fmt.Sprintf("check \"use\" {\nquery = %q\nstrategy \"target-value\" { target = %v }\n}\n", query, target)
}

func inJob(scaling, policy string) string {
	return fmt.Sprintf("job \"shop\" {\ngroup \"web\" {\nscaling {\nmax = 9\n%s\npolicy {\n%s\n}\n}\n}\n}\n", scaling, policy)
}

func inFile(scaling, policy string) string {
	return fmt.Sprintf("scaling \"web\" {\nmax = 9\n%s\npolicy {\n%s\n%s\n}\n}\n", scaling, policy, target("shop", ""))
}

func target(job, more string) string {
	return fmt.Sprintf("target \"nomad-target\" {\nJob = %q\nGroup = \"web\"\n%s\n}\n", job, more)
}

func convert(t *testing.T, source string) Result {
	t.Helper()
	set := manifest.Read("source.hcl", strings.NewReader(source))
	if len(set.Autoscalers) != 1 {
		t.Fatalf("%s\nhas %d policies, and %v", source, len(set.Autoscalers), set.Problems)
	}
	return Convert(set.Autoscalers[0])
}

var plain = queue("a", "", "")

const wanted = "check \"wanted\" {\nsource = \"prometheus\"\nquery = \"up\"\nstrategy \"pass-through\" {}\n}\n"

func TestAFaithfulConversionLosesNothing(t *testing.T) {
	for name, source := range map[string]string{
		"CPU":                            inJob("", "cooldown = \"2m\"\n"+resource("avg_cpu", 70)),
		"a slight rounding":              inJob("", resource("avg_memory-allocated", 80.5)),
		"a policy file":                  inFile("enabled = true\ntype = \"horizontal\"", plain),
		"a queue that may go to zero":    inJob("min = 0", plain),
		"both strategies":                inJob("", plain+wanted),
		"equal limits":                   inJob("", queue("a", "", "max_scale_up = 2\nthreshold = 0.2")+queue("b", "", "max_scale_up = 2\nthreshold = 0.2")),
		"a query window":                 inJob("", queue("a", "query_window = \"5m\"\nquery_window_offset = \"0s\"", "")),
		"groups of one":                  inJob("", queue("a", `group = "x"`, "")+queue("b", `group = "y"`, "")),
		"on_error of a lone check":       inJob("", "on_check_error = \"fail\"\n"+queue("a", `on_error = "ignore"`, "")),
		"a paced scale-up":               inJob("", "cooldown_on_scale_up = \"5m\"\n"+queue("a", "", "max_scale_up = 2")),
		"a short wait to scale up":       inJob("", "cooldown_on_scale_up = \"10s\"\n"+plain),
		"the group's own disabled block": inJob("enabled = false", plain+target("shop", `Namespace = "default"`)),
	} {
		if result := convert(t, source); result.HPA == nil || len(result.Lost) > 0 {
			t.Errorf("%s: lost %q", name, result.Lost)
		}
	}
}

func TestWhatChangesACountIsLost(t *testing.T) {
	const schedule = "schedule { start = \"0 9 * * *\" }\n"
	for want, source := range map[string]string{
		`check "use": an HPA averages`:  inJob("", plain+resource("max_cpu", 70)),
		`"b", which must have one`:      inJob("", plain+queue("b", "strategy \"threshold\" {}", "")),
		`the group "x"`:                 inJob("", queue("a", `group = "x"`, "")+queue("b", `group = "x"`, "")+queue("c", `group = "x"`, "")),
		`on_error of check "b"`:         inJob("", plain+queue("b", `on_error = "ignore"`, "")),
		"on_check_error":                inJob("", "on_check_error = \"fail\"\n"+plain+wanted),
		`threshold of check "b"`:        inJob("", plain+queue("b", "", "threshold = 0.2")),
		`max_scale_up of check "b"`:     inJob("", plain+queue("b", "", "max_scale_up = 2")),
		`max_scale_down of check "b"`:   inJob("", queue("b", "", "max_scale_down = 0")+plain),
		"which is not a count":          inJob("", queue("a", "", "max_scale_up = 1.5")),
		"cooldown, which is 7200 s":     inJob("", "cooldown = \"2h\"\n"+plain),
		"steps of max_scale_down":       inJob("", "cooldown = \"45m\"\n"+queue("a", "", "max_scale_down = 1")),
		"evaluation_interval, which is": inJob("", "evaluation_interval = \"2h\"\n"+plain),
		"cooldown_on_scale_up":          inJob("", "cooldown_on_scale_up = \"5m\"\n"+plain),
		"which is not a duration":       inJob("", "cooldown = \"soon\"\n"+plain),
		"2.5 is rounded to 3":           inJob("", resource("avg_cpu-allocated", 2.5)),
		"its min of 0":                  inJob("min = 0", resource("avg_cpu", 70)),
		"query_window_offset":           inJob("", queue("a", `query_window_offset = "1h"`, "")),
		`schedule of check "a"`:         inJob("", queue("a", schedule, "")),
		"its schedule":                  inJob("", schedule+plain),
		"its dry-run":                   inJob("", plain+target("shop", `dry-run = "true"`)),
		"Region in the target":          inJob("", plain+target("shop", `Region = "eu"`)),
		`step in check "a"`:             inJob("", queue("a", "", "step = 2")),
		"must have one target":          inFile("enabled = true", plain+target("other", "")),
		"which is an expression":        inFile("enabled = true", "cooldown = jsonencode(1)\n"+plain),
		"only if it has enabled = true": inFile("", plain),
		"it has enabled = false":        inFile("enabled = false", plain),
		"an HPA has no such switch":     inJob("enabled = false", plain+target("other", "")),
	} {
		if lost := convert(t, source).Lost; len(lost) != 1 || !strings.Contains(lost[0], want) {
			t.Errorf("lost %q, want only %q", lost, want)
		}
	}
}

func TestADurationOfZeroIsTheDefault(t *testing.T) {
	spec := convert(t, inJob("", "cooldown = \"0s\"\nevaluation_interval = \"0s\"\n"+plain)).HPA.Spec
	if window, period := *spec.Behavior.ScaleDown.StabilizationWindowSeconds, *spec.SyncPeriodSeconds; window != 300 || period != 10 {
		t.Errorf("got a window of %d s and a period of %d s", window, period)
	}
}
