package simulate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// TradeOff is what each policy of a search cost, and how short it fell.
type TradeOff struct {
	// Budget is the shortfall that the search allowed.
	Budget float64 `json:"budget"`
	Tried  []Point `json:"tried"`
	// Marked has the report's own results, by the same measure.
	Marked []Point `json:"marked"`
}

// Point is one policy of a trade-off.
type Point struct {
	// Policy describes it in a few words.
	Policy       string  `json:"policy"`
	ReplicaHours float64 `json:"replicaHours"`
	Shortfall    float64 `json:"shortfall"`
}

func (p Point) String() string {
	return fmt.Sprintf("%s: %s replica-hours, %s short", p.Policy, formatHours(p.ReplicaHours), Percent(p.Shortfall))
}

// frontier returns the policies that no other beats on both figures, cheapest first.
func (t TradeOff) frontier() (best []Point) {
	cheaperFirst := func(a, b Point) int {
		return cmp.Or(cmp.Compare(a.ReplicaHours, b.ReplicaHours), cmp.Compare(a.Shortfall, b.Shortfall))
	}
	for _, p := range slices.SortedStableFunc(slices.Values(t.Tried), cheaperFirst) {
		if best == nil || p.Shortfall < best[len(best)-1].Shortfall {
			best = append(best, p)
		}
	}
	return best
}

// TradeOffTable returns the cheapest policy at a few multiples of the budget, with the report's own results among them.
// It has no rows if there is no trade-off.
func (r Report) TradeOffTable() [][]string {
	if r.TradeOff == nil {
		return nil
	}
	var points []Point
	for _, p := range r.TradeOff.Marked {
		p.Policy = "* " + p.Policy
		points = append(points, p)
	}
	frontier := r.TradeOff.frontier()
	for _, multiple := range []float64{4, 2, 1, 0.5, 0.1} {
		i := slices.IndexFunc(frontier, func(p Point) bool { return p.Shortfall <= multiple*r.TradeOff.Budget })
		if i >= 0 && !slices.ContainsFunc(points, frontier[i].hasFiguresOf) {
			p := frontier[i]
			p.Policy = "  " + p.Policy
			points = append(points, p)
		}
	}
	slices.SortStableFunc(points, func(a, b Point) int { return cmp.Compare(b.Shortfall, a.Shortfall) })

	rows := [][]string{{"SHORTFALL", "REPLICA-HOURS", "  TRADE-OFF"}}
	over := 0
	for _, p := range points {
		rows = append(rows, []string{Percent(p.Shortfall), formatHours(p.ReplicaHours), p.Policy})
		if p.Shortfall > r.TradeOff.Budget {
			over++
		}
	}
	return slices.Insert(rows, 1+over, []string{fmt.Sprintf("── the budget: %s ──", formatLevel(r.TradeOff.Budget))})
}

func (p Point) hasFiguresOf(other Point) bool {
	return formatHours(p.ReplicaHours) == formatHours(other.ReplicaHours) && math.Abs(p.Shortfall-other.Shortfall) < 1e-9
}

// formatLevel writes a round shortfall with no more digits than it has: 0.5%.
func formatLevel(share float64) string { return fmt.Sprintf("%.4g%%", 100*share) }
