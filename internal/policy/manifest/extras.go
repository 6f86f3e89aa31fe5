package manifest

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"hpad/internal/policy/calendar"
	"hpad/internal/quantity"
	"hpad/internal/tree"
	"hpad/scaler"
)

// Activation says when a workload goes to zero, and when it comes back.
type Activation struct {
	Metric      string             `json:"metric,omitempty"`
	Value       *quantity.Quantity `json:"value,omitempty"`
	IdleSeconds *int               `json:"idleSeconds,omitempty"`
}

// Fallback is the count for when a metric has had no data for a while.
type Fallback struct {
	Replicas     int  `json:"replicas"`
	AfterSeconds *int `json:"afterSeconds,omitempty"`
}

// Schedule changes the bounds from each Start until the next End, which are cron expressions.
type Schedule struct {
	Name        string `json:"name" hcl:",label"`
	TimeZone    string `json:"timeZone"`
	Start       string `json:"start"`
	End         string `json:"end"`
	MinReplicas *int   `json:"minReplicas,omitempty"`
	MaxReplicas *int   `json:"maxReplicas,omitempty"`
	NoScaleDown *bool  `json:"noScaleDown,omitempty"`
}

const (
	defaultIdleSeconds = 300
	// Longer than a new replica takes to start and be measured.
	defaultFallbackSeconds = 180
	maxWaitSeconds         = 7 * 24 * 60 * 60
	maxSchedules           = 100

	zeroRule = "0 needs an Object or External metric: with no replica, nothing else can be measured"
)

func (m Metric) survivesZero() bool { return !scaler.MetricType(m.Type).PerReplica() }

func (s Schedule) forbidsScaleDown() bool { return s.NoScaleDown != nil && *s.NoScaleDown }

func (s *Spec) fillExtras() {
	if a := s.Activation; a != nil {
		a.Value = cmp.Or(a.Value, new(quantity.FromMilli(0)))
		a.IdleSeconds = cmp.Or(a.IdleSeconds, new(defaultIdleSeconds))
	}
	if f := s.Fallback; f != nil {
		f.AfterSeconds = cmp.Or(f.AfterSeconds, new(defaultFallbackSeconds))
	}
}

func (s Spec) compileExtras(policy *scaler.Policy) {
	if a := s.Activation; a != nil {
		policy.Activation = &scaler.Activation{Metric: a.Metric, Value: a.Value.Milli(), Idle: seconds(*a.IdleSeconds)}
	}
	if f := s.Fallback; f != nil {
		policy.Fallback = &scaler.Fallback{Replicas: f.Replicas, After: seconds(*f.AfterSeconds)}
	}
	for _, schedule := range s.Schedules {
		// The validator has parsed them too.
		start, _ := calendar.ParseCron(schedule.Start)
		end, _ := calendar.ParseCron(schedule.End)
		zone, _ := calendar.ParseZone(schedule.TimeZone)
		policy.Schedules = append(policy.Schedules, scaler.Schedule{
			Name: schedule.Name, Calendar: &calendar.Calendar{Start: start, End: end, Zone: zone},
			MinReplicas: schedule.MinReplicas, MaxReplicas: schedule.MaxReplicas, NoScaleDown: schedule.forbidsScaleDown(),
		})
	}
}

func (v validator) extras(spec Spec) {
	for _, path := range []string{"spec.activation", burstPath} {
		if v.IsEmpty(path) {
			v.Errorf(path, "has no value, which would leave it off: write {} for its defaults")
		}
	}
	if len(spec.Schedules) > maxSchedules {
		v.Errorf("spec.schedules", "has %d entries, and the limit is %d", len(spec.Schedules), maxSchedules)
		return
	}
	least := *cmp.Or(spec.MinReplicas, new(1))
	most := spec.MaxReplicas
	for i, schedule := range spec.Schedules {
		v.schedule(tree.Index("spec.schedules", i), schedule, spec)
		if slices.ContainsFunc(spec.Schedules[:i], func(other Schedule) bool { return other.Name == schedule.Name }) {
			v.Errorf(tree.Index("spec.schedules", i)+".name", "is that of another schedule")
		}
		least = min(least, *cmp.Or(schedule.MinReplicas, &least))
		most = max(most, *cmp.Or(schedule.MaxReplicas, &most))
	}
	if spec.Activation != nil {
		v.activation(*spec.Activation, spec.Metrics, least)
	}
	if f := spec.Fallback; f != nil {
		v.between("spec.fallback.replicas", f.Replicas, 1, max(most, 1))
		v.between("spec.fallback.afterSeconds", *cmp.Or(f.AfterSeconds, new(0)), 0, maxWaitSeconds)
	}
}

func (v validator) activation(a Activation, metrics []Metric, least int) {
	var names []string
	for _, m := range metrics {
		if m.survivesZero() && m.Custom() != nil {
			names = append(names, m.Custom().Metric.Name)
		}
	}
	switch {
	case least > 0:
		v.Errorf("spec.activation", "is about going to zero and back, so it needs %s to be 0, in the policy or in a schedule", v.Key("minReplicas"))
	case a.Metric != "" && !slices.Contains(names, a.Metric):
		v.Errorf("spec.activation.metric", "must name one of the policy's Object or External metrics, which are %q", names)
	}
	if a.Value != nil && a.Value.Milli() < 0 {
		v.Errorf("spec.activation.value", "must not be negative")
	}
	v.between("spec.activation.idleSeconds", *cmp.Or(a.IdleSeconds, new(0)), 0, maxWaitSeconds)
}

func (v validator) schedule(path string, s Schedule, spec Spec) {
	if v.required(path+".name", s.Name) && !validName.MatchString(s.Name) {
		v.Errorf(path+".name", "must be up to 253 letters, digits and _.- that start with a letter or digit")
	}
	if _, err := calendar.ParseZone(s.TimeZone); v.required(path+".timeZone", s.TimeZone) && err != nil {
		v.Errorf(path+".timeZone", "%v", err)
	}
	for tag, text := range map[string]string{"start": s.Start, "end": s.End} {
		if _, err := calendar.ParseCron(text); v.required(tree.Join(path, tag), text) && err != nil {
			v.Errorf(tree.Join(path, tag), "%v", err)
		}
	}
	if s.Start != "" && slices.Equal(strings.Fields(s.Start), strings.Fields(s.End)) {
		v.Errorf(path+".end", "is the same as start, so the schedule would never close")
	}

	least := *cmp.Or(s.MinReplicas, spec.MinReplicas, new(1))
	most := *cmp.Or(s.MaxReplicas, &spec.MaxReplicas)
	switch {
	case s.MinReplicas == nil && s.MaxReplicas == nil && !s.forbidsScaleDown():
		v.Errorf(path, "changes nothing: give it %s, %s or %s", v.Key("minReplicas"), v.Key("maxReplicas"), v.Key("noScaleDown"))
	case least < 0:
		v.between(path+".minReplicas", least, 0, math.MaxInt32)
	case least > most:
		v.Errorf(path, "would have a minimum of %d and a maximum of %d: set both %s and %s here", least, most, v.Key("minReplicas"), v.Key("maxReplicas"))
	// A schedule that allows only 0 needs no metric to end it.
	case s.MinReplicas != nil && least == 0 && most > 0 && !slices.ContainsFunc(spec.Metrics, Metric.survivesZero):
		v.Errorf(path+".minReplicas", zeroRule)
	}
}
