package tune

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"hpad/internal/analysis/simulate"
	"hpad/internal/policy/manifest"
)

const (
	day = hoursPerDay * time.Hour
	// Less than the first cannot show what varies from day to day, and less than the second cannot show a weekly pattern twice.
	tooLittle, enough = minDays * day, 2 * daysPerWeek * day
)

// outcome is what the searches found.
type outcome struct {
	// best comes from all hours, and checked from all but the held-out ones.
	best, checked solution
	all, heldOut  stretch
	today, tuned  simulate.Result
	keepsToday    bool
}

func (t *tuner) report(o outcome, hpa manifest.HPA) simulate.Report {
	report := simulate.NewReport([]simulate.Result{o.today, o.tuned}, t.Workload, t.Demand, t.Assumed)
	report.Title = "The cheapest policy for " + t.hpa.Key().String()
	point := func(policy string, hours simulate.Hours) simulate.Point {
		return simulate.Point{Policy: policy, ReplicaHours: hours.ReplicaHours(), Shortfall: scoreOf(o.all.of(hours)).shortfall}
	}
	report.TradeOff = &simulate.TradeOff{Budget: t.Budget, Marked: []simulate.Point{point("today", o.today.Hours), point("tuned", o.tuned.Hours)}}
	for _, once := range t.runs {
		if result := once(); result.hours != nil {
			report.TradeOff.Tried = append(report.TradeOff.Tried, point(result.policy, result.hours))
		}
	}
	slices.SortFunc(report.TradeOff.Tried, func(a, b simulate.Point) int { return cmp.Compare(a.Policy, b.Policy) })

	notes := []string{"Today: " + t.describe(t.hpa.Spec) + ".", "Tuned: " + t.describe(hpa.Spec) + "."}
	if o.keepsToday {
		notes[1] = "No policy that was tried does better, so today's is printed."
	}
	report.Notes = slices.Concat(notes, t.limitNotes(o), t.checkNotes(o), t.dataNotes(), t.otherNotes(hpa), report.Notes)
	return report
}

func (t *tuner) limitNotes(o outcome) (notes []string) {
	if o.all.from > 0 {
		notes = append(notes, fmt.Sprintf("The budget and the trade-off are for ordinary days. The first table also counts the first %s, in which a forecast learns, "+
			"and the few worst days in full. No policy is sized for those.", inWords(time.Duration(o.all.from)*time.Hour)))
	}
	if o.best.shortfall > t.Budget {
		notes = append(notes, fmt.Sprintf("Warning: no policy stays within the budget of %s, and this is the cheapest that comes near the best of them. "+
			"Raise maxReplicas, loosen the scaleUp rules, or have replicas start sooner.", simulate.Percent(t.Budget)))
	}
	const manyChanges = 100
	switch perDay := float64(o.best.changes) * hoursPerDay / o.all.length().Hours(); {
	case o.best.changes > t.maxChangesIn(o.all):
		notes = append(notes, fmt.Sprintf("Warning: no policy within the budget makes only %d changes a day. This one makes %.0f.", t.MaxChanges, perDay))
	case t.MaxChanges == 0 && perDay > manyChanges:
		notes = append(notes, fmt.Sprintf("It changes the count %.0f times a day. If a change has a cost, as a deployment on Nomad has, give --max-changes or --deployment-wait.", perDay))
	}
	return notes
}

// checkNotes judges the search on the hours that it did not see.
func (t *tuner) checkNotes(o outcome) []string {
	checked := t.runs[o.checked.canonical()]()
	if o.heldOut.length() == 0 || checked.hours == nil {
		return []string{"Warning: the demand is too short to check the result on a part that the search did not see."}
	}
	unseen, today := o.heldOut.of(checked.hours), o.heldOut.of(o.today.Hours)
	choice := "the same policy"
	if o.checked.canonical() != o.best.canonical() || o.keepsToday {
		choice = checked.policy
	}
	notes := []string{fmt.Sprintf("Without the last %s, the search chose %s. In that unseen time it took %.1f replica-hours and fell %s short. Today's took %.1f and fell %s short.",
		inWords(o.heldOut.length()), choice, unseen.ReplicaHours(), simulate.Percent(unseen.Shortfall()), today.ReplicaHours(), simulate.Percent(today.Shortfall()))}
	// If no policy meets the budget at all, a smaller budget would not help.
	if unseen.Shortfall() > 2*t.Budget && o.best.shortfall <= t.Budget {
		notes = append(notes, "Warning: that is over twice the budget, so this demand's past says little of its future. To be safer, tune with a smaller --max-shortfall.")
	}
	return notes
}

func (t *tuner) dataNotes() []string {
	switch known := t.Demand.Length() - t.Demand.Gaps(); {
	case known < tooLittle:
		return []string{fmt.Sprintf("Warning: %s of demand is too little, and the policy may fit nothing else. Tune again on two weeks or more.", inWords(known))}
	case known < enough-day:
		return []string{fmt.Sprintf("%s of demand cannot show what varies from week to week. Two weeks or more are better.", inWords(known))}
	}
	return nil
}

func (t *tuner) otherNotes(hpa manifest.HPA) (notes []string) {
	if len(t.Policy.Metrics) > 1 {
		notes = append(notes, fmt.Sprintf("Only the target of %s was tuned.", t.Policy.Metrics[t.metric]))
	}
	if f := hpa.Spec.Forecast; f != nil && f.Mode == manifest.ScaleMode {
		notes = append(notes, fmt.Sprintf("The headroom now comes from the forecast, whose days follow the time zone %s. It needs some hours of history before it acts.", f.TimeZone))
	}
	return notes
}

func inWords(length time.Duration) string {
	switch {
	case length >= 2*day:
		return fmt.Sprintf("%.0f days", length.Hours()/hoursPerDay)
	case length >= 2*time.Hour:
		return fmt.Sprintf("%.0f hours", length.Hours())
	case length >= 2*time.Minute:
		return fmt.Sprintf("%.0f minutes", length.Minutes())
	case length.Round(time.Second) == time.Second:
		return "1 second"
	}
	return fmt.Sprintf("%.0f seconds", length.Seconds())
}
