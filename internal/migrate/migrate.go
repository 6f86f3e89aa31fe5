// Package migrate turns the Nomad Autoscaler's policies into HPAs, and says where the two differ.
package migrate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"hpad/internal/manifest"
	"hpad/internal/tree"
	"hpad/scaler"
)

// The Nomad Autoscaler's defaults. Its agent's config can change the first two.
const (
	defaultInterval  = 10 * time.Second
	defaultCooldown  = 5 * time.Minute
	defaultThreshold = 0.01
)

// Result is what became of one policy.
type Result struct {
	// Subject names the policy's job and group, or else the policy.
	Subject string
	// HPA is nil if nothing of the policy could be carried over.
	HPA *manifest.HPA
	// Lost is what the HPA lacks, and Differences is where it will behave otherwise.
	Lost, Differences []string
}

type converter struct {
	Result
	carrier manifest.Carrier
	spec    manifest.Spec
	// threshold is the smallest of the checks', and maxUp and maxDown are the largest steps that any allows.
	threshold      float64
	maxUp, maxDown float64
}

// Convert converts one scaling block.
func Convert(block manifest.ScalingBlock) Result {
	c := &converter{Result: Result{Subject: "policy " + block.Name}, carrier: block.Carrier(), threshold: math.Inf(1)}
	policy := block.Body.Get("policy")
	if !c.target(block, policy) {
		return c.Result
	}
	for _, f := range policy.All("check") {
		for _, check := range f.Value.Fields {
			c.check(check.Key, check.Value)
		}
	}
	if len(c.spec.Metrics) == 0 {
		c.lose("the whole policy, since none of its checks could be")
		return c.Result
	}
	c.bounds(block.Body)
	c.pace(policy)
	if policy.Get("schedule") != nil {
		c.lose("its schedule: the HPA acts at all times")
	}
	if len(c.spec.Metrics) > 1 { // whatever on_check_error says
		c.differ("while one metric has no data, the others can scale up but not down")
	}
	c.finish(cmp.Or(block.Name, c.carrier.PolicyName()))
	return c.Result
}

func (c *converter) lose(format string, args ...any) {
	c.Lost = append(c.Lost, fmt.Sprintf(format, args...))
}

func (c *converter) differ(format string, args ...any) {
	if difference := fmt.Sprintf(format, args...); !slices.Contains(c.Differences, difference) {
		c.Differences = append(c.Differences, difference)
	}
}

// target finds the group that the policy scales. One inside a job may name another, and a file's must.
func (c *converter) target(block manifest.ScalingBlock, policy *tree.Node) bool {
	for _, f := range policy.Get("target").Entries() {
		if f.Key != "nomad-target" && f.Key != "nomad" {
			c.lose("the whole policy: its target is %q, and hpad scales task groups", f.Key)
			return false
		}
		c.carrier.Namespace = cmp.Or(f.Value.Get("Namespace").String(), c.carrier.Namespace)
		c.carrier.Parent = cmp.Or(f.Value.Get("Job").String(), c.carrier.Parent)
		c.carrier.Child = cmp.Or(f.Value.Get("Group").String(), c.carrier.Child)
	}
	if c.carrier.Parent == "" || c.carrier.Child == "" {
		c.lose("the whole policy: its target names no Job and Group")
		return false
	}
	c.Subject = fmt.Sprintf("job %s, group %s", c.carrier.Parent, c.carrier.Child)
	if cmp.Or(c.carrier.Namespace, manifest.DefaultNamespace) != manifest.DefaultNamespace {
		c.Subject += ", in namespace " + c.carrier.Namespace
	}
	if block.Body.Get("enabled").String() == "false" {
		if block.Job == "" {
			c.lose("the whole policy: it has enabled = false, and an HPA has no such switch")
			return false
		}
		c.differ("the job's scaling block is disabled, or the job is stopped, and hpad too leaves it alone until that changes")
	}
	return true
}

func (c *converter) bounds(body *tree.Node) {
	least, most := int(c.number(body, "min", 0)), int(c.number(body, "max", 0))
	if least == 0 && !slices.ContainsFunc(c.spec.Metrics, func(m manifest.Metric) bool { return m.External != nil }) {
		least = 1
		c.differ("the minimum is 1, not 0: CPU and memory cannot be measured with no replica")
	} else if least == 0 {
		c.differ("hpad scales up from 0 only if it set that 0 itself, since it last started")
	}
	c.spec.MinReplicas, c.spec.MaxReplicas = &least, most
}

// pace carries the cooldowns over as nearly as it can. They forbid any change after one, which an HPA never does.
func (c *converter) pace(policy *tree.Node) {
	cooldown := c.seconds(policy, "cooldown", defaultCooldown)
	upCooldown := c.seconds(policy, "cooldown_on_scale_up", time.Duration(cooldown)*time.Second)
	period, window := min(max(c.seconds(policy, "evaluation_interval", defaultInterval), 1), manifest.MaxSyncSeconds), min(cooldown, manifest.MaxWindowSeconds)
	c.spec.SyncPeriodSeconds = &period

	tolerance := c.quantity("threshold", c.threshold)
	rules := func(step float64, cooldown int) *manifest.Rules {
		r := &manifest.Rules{Tolerance: tolerance}
		if step == 0 {
			r.SelectPolicy = manifest.Select(scaler.SelectDisabled)
		} else if !math.IsInf(step, 1) {
			r.Policies = []manifest.RateLimit{{Type: manifest.RateUnit(scaler.PodsUnit), Value: int(step), PeriodSeconds: min(max(cooldown, period), manifest.MaxPeriodSeconds)}}
		}
		return r
	}
	c.spec.Behavior = &manifest.Behavior{ScaleUp: rules(c.maxUp, upCooldown), ScaleDown: rules(c.maxDown, cooldown)}
	c.spec.Behavior.ScaleDown.StabilizationWindowSeconds = &window

	c.differ("the cooldown of %d s is now a window: the count falls only once it could have for %d s on end", cooldown, window)
	if math.IsInf(c.maxUp, 1) {
		c.differ("a scale-up waits for no cooldown, but adds at most 4 replicas or 100%% in 15 s")
	}
}

func (c *converter) finish(name string) {
	c.spec.ScaleTargetRef = c.carrier.Reference()
	hpa, problems := manifest.Check(manifest.HPA{Metadata: manifest.Metadata{Name: manifest.FitName(name), Namespace: c.carrier.Namespace}, Spec: c.spec})
	if problems.Err() == nil {
		c.HPA = &hpa
		return
	}
	var mistakes []string
	for _, problem := range problems {
		mistakes = append(mistakes, problem.Path+" "+problem.Message)
	}
	c.lose("the whole policy, which would not be a valid HPA: %s", strings.Join(mistakes, "; "))
	c.Differences = nil
}

func (c *converter) number(block *tree.Node, key string, otherwise float64) float64 {
	if block.Get(key) == nil || block.Get(key).Kind == tree.Null {
		return otherwise
	}
	value, err := strconv.ParseFloat(block.Get(key).String(), 64)
	if err != nil || math.IsNaN(value) {
		c.lose("%s, which is not a number", key)
		return otherwise
	}
	return value
}

func (c *converter) seconds(block *tree.Node, key string, otherwise time.Duration) int {
	duration, err := time.ParseDuration(cmp.Or(block.Get(key).String(), otherwise.String()))
	if err != nil || duration < 0 {
		c.lose("%s, which is not a duration", key)
		duration = otherwise
	}
	return int(math.Ceil(duration.Seconds()))
}
