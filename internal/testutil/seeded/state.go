package seeded

import (
	"fmt"
	"reflect"
	"slices"

	"hpad/scaler"
	"hpad/targets"
)

// Misreading says how a state that was read from a damaged reply could lead to a wrong count, and is "" if it could not.
func Misreading(got, truth targets.State) string {
	switch {
	case got.Count != truth.Count:
		return fmt.Sprintf("the count is %d, not %d", got.Count, truth.Count)
	case got.Bounds != nil && !reflect.DeepEqual(got.Bounds, truth.Bounds):
		return fmt.Sprintf("the bounds are %+v, not %+v", got.Bounds, truth.Bounds)
	case truth.Busy != "" && got.Busy == "" && got.Disabled == "":
		return "the target is no longer busy"
	}
	for _, want := range truth.Replicas {
		i := slices.IndexFunc(got.Replicas, func(r scaler.Replica) bool { return r.ID == want.ID })
		if i < 0 {
			return fmt.Sprintf("replica %s is lost", want.ID)
		}
		// Even a replica that only seems to be starting lowers a count, since its load is left out.
		if got, want := describe(got.Replicas[i]), describe(want); got != want {
			return fmt.Sprintf("a replica is %s, not %s", got, want)
		}
	}
	return ""
}

func describe(r scaler.Replica) string {
	return fmt.Sprintf("%v since %v with ready=%t and the requests %v", r.State, r.Started.UTC(), r.Ready, r.Requests)
}
