package status

import (
	"cmp"
	"slices"
	"time"
)

// History is what happened to a target in a range of time.
type History struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// PeriodSeconds is the policy's sync period. If the last point is several periods before Until, syncs have been missed since.
	PeriodSeconds float64 `json:"periodSeconds"`
	// Metrics has each metric that the policy has now, and then any other that it had in the range.
	Metrics []Axis `json:"metrics"`
	// Points are ordered by time. What a point says holds until the next, unless that one comes after a gap.
	Points       []Point      `json:"points"`
	ReplicaHours ReplicaHours `json:"replicaHours"`
	// More is set if the range has too many points for one reply. The history then ends at its last point.
	More bool `json:"more,omitempty"`
}

// LongestSyncInterval returns the longest time between two syncs that is no gap. It allows for one that is late or missed.
func LongestSyncInterval(periodSeconds float64) time.Duration {
	return time.Duration(2.5 * periodSeconds * float64(time.Second))
}

// GapStart returns when the first sync was missed, for a point that comes after a gap and is not the first.
func (h *History) GapStart(point int) time.Time {
	last := h.Points[point-1].Time
	period := time.Duration(h.PeriodSeconds * float64(time.Second))
	return last.Add(min(period, h.Points[point].Time.Sub(last)/2))
}

// Add appends a point whose values are of the given axes, and moves each value to the place that its metric has here.
func (h *History) Add(point Point, axes []Axis) {
	places := make([]int, len(axes))
	for i, axis := range axes {
		places[i] = h.placeOf(axis, places[:i])
	}
	arrange := func(values []*float64) []*float64 {
		arranged := make([]*float64, len(h.Metrics))
		for i, place := range places {
			arranged[place] = values[i]
		}
		return arranged
	}
	point.Values = arrange(point.Values)
	point.Targets = arrange(point.Targets)
	point.Loads = arrange(point.Loads)
	h.Points = append(h.Points, point)
}

// placeOf finds a metric, or adds it. A policy may have two metrics of one name, so the places that are taken do not count.
func (h *History) placeOf(axis Axis, taken []int) int {
	for place, known := range h.Metrics {
		if known.Name == axis.Name && known.Unit == axis.Unit && !slices.Contains(taken, place) {
			h.Metrics[place].Request = cmp.Or(axis.Request, known.Request)
			return place
		}
	}
	h.Metrics = append(h.Metrics, axis)
	for i := range h.Points {
		earlier := &h.Points[i]
		earlier.Values = append(earlier.Values, nil)
		earlier.Targets = append(earlier.Targets, nil)
		earlier.Loads = append(earlier.Loads, nil)
	}
	return len(h.Metrics) - 1
}

// ReplicaHours compares what a target used with what it would have used at its peak count, over the time in which the count is known.
type ReplicaHours struct {
	Used         float64 `json:"used"`
	AtPeak       float64 `json:"atPeak"`
	PeakReplicas int     `json:"peakReplicas"`
	// KnownHours leaves out the gaps, and the time in which the target could not be observed.
	KnownHours float64 `json:"knownHours"`
}

// Add counts a point, and the time since the point before it. For the first point, that one is the zero Point.
func (r *ReplicaHours) Add(before, point Point) {
	if before.Replicas != nil && !point.AfterGap {
		hours := point.Time.Sub(before.Time).Hours()
		r.KnownHours += hours
		r.Used += hours * float64(*before.Replicas)
	}
	if point.Replicas != nil {
		r.PeakReplicas = max(r.PeakReplicas, *point.Replicas)
	}
	r.AtPeak = r.KnownHours * float64(r.PeakReplicas)
}
