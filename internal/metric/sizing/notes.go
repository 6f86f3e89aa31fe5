package sizing

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Format writes an amount of the unit for people.
func (u Unit) Format(amount float64) string {
	if u == millicores {
		return number(amount) + string(u)
	}
	return number(amount) + " " + string(u)
}

// Measured says for how long the resource has been measured, such as "5h".
func (a *Advice) Measured() string {
	return duration.HumanDuration(time.Duration(a.MeasuredSeconds) * time.Second)
}

func number(amount float64) string { return strconv.FormatFloat(amount, 'f', -1, 64) }

// notes lists what has not been measured, and warns if any advice rests on too little data.
func (s Subject) notes(containers []Container) (notes []string) {
	if len(containers) == 0 {
		return nil
	}
	if least := leastMeasured(containers); least != nil {
		notes = append(notes, fmt.Sprintf("Too little data: only %s has been measured, so the busiest hours may be missing. Wait for a full day before you rely on it.", least.Measured()))
	}
	for _, c := range containers {
		for _, resource := range resources {
			if c.Of(resource) == nil {
				notes = append(notes, fmt.Sprintf("The %s of %q has not been measured, so it is left out.", resource, c.Name))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Requests)) {
		if _, measured := s.History[name]; !measured {
			notes = append(notes, fmt.Sprintf("%q has not been measured, so it is left out.", name))
		}
	}
	return notes
}

// leastMeasured returns the advice with the least data, or nil if all advice has enough.
func leastMeasured(containers []Container) (least *Advice) {
	for _, c := range containers {
		for _, resource := range resources {
			if a := c.Of(resource); a != nil && !a.EnoughData && (least == nil || a.MeasuredSeconds < least.MeasuredSeconds) {
				least = a
			}
		}
	}
	return least
}
