package simulate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"hpad/internal/analysis/chart"
)

// plot is a trade-off as the page draws it. Positions are percentages of the width, and of the height from the top.
type plot struct {
	Tried, Results []mark
	// Frontier is the line through the policies that no other beats.
	Frontier string
	Budget   mark
	// Costs and Shortfalls are the labels of the axes.
	Costs, Shortfalls []mark
}

type mark struct {
	X, Y float64
	Text string
	// Letter ties a result to its line in the legend.
	Letter string
}

// scales places points. The shortfall's is logarithmic, since what matters lies near a small budget.
type scales struct {
	cheapest, dearest float64
	// These are powers of ten. A shortfall below the lowest, such as none, is drawn at the bottom.
	lowest, highest int
}

func (r Report) plot() *plot {
	if r.TradeOff == nil || len(r.TradeOff.Tried) == 0 {
		return nil
	}
	frontier := r.TradeOff.frontier()
	results := r.TradeOff.Marked
	s := scalesFor(frontier, results, r.TradeOff.Budget)
	p := &plot{Budget: mark{Y: s.y(r.TradeOff.Budget), Text: formatLevel(r.TradeOff.Budget)}, Costs: s.costLabels(), Shortfalls: s.shortfallLabels()}
	for _, point := range r.TradeOff.Tried {
		if m := s.mark(point); m.X <= 100 && m.Y >= 0 {
			p.Tried = append(p.Tried, m)
		}
	}
	for i, point := range results {
		m := s.mark(point)
		m.Letter = string(rune('A' + i%26))
		p.Results = append(p.Results, m)
	}
	var line strings.Builder
	for _, point := range frontier {
		if m := s.mark(point); m.X <= 100 {
			fmt.Fprintf(&line, "%g,%g ", m.X, m.Y)
		}
	}
	p.Frontier = line.String()
	return p
}

// scalesFor shows the results, and the frontier until it reaches the bottom. Dearer policies would only squeeze those.
func scalesFor(frontier, results []Point, budget float64) scales {
	budget = cmp.Or(budget, 0.001)
	s := scales{cheapest: math.Inf(1), lowest: int(math.Floor(math.Log10(budget / 10))), highest: int(math.Ceil(math.Log10(min(2*budget, 1))))}
	if last := slices.IndexFunc(frontier, func(p Point) bool { return p.Shortfall <= math.Pow10(s.lowest) }); last >= 0 {
		frontier = frontier[:last+1]
	}
	for _, p := range slices.Concat(frontier, results) {
		s.cheapest = min(s.cheapest, p.ReplicaHours)
		s.dearest = max(s.dearest, p.ReplicaHours)
		if p.Shortfall > math.Pow10(s.highest) {
			s.highest = int(math.Ceil(math.Log10(p.Shortfall)))
		}
	}
	margin := max((s.dearest-s.cheapest)/20, s.dearest/100, 0.1)
	s.cheapest = max(s.cheapest-margin, 0)
	s.dearest += margin
	return s
}

func (s scales) mark(p Point) mark {
	return mark{X: s.x(p.ReplicaHours), Y: s.y(p.Shortfall), Text: p.String()}
}

func (s scales) x(hours float64) float64 {
	return percentage((hours - s.cheapest) / (s.dearest - s.cheapest))
}

func (s scales) y(shortfall float64) float64 {
	power := max(math.Log10(shortfall), float64(s.lowest))
	return percentage((float64(s.highest) - power) / float64(s.highest-s.lowest))
}

func percentage(share float64) float64 { return math.Round(10_000*share) / 100 }

// costLabels returns two to five round numbers.
func (s scales) costLabels() (labels []mark) {
	width := s.dearest - s.cheapest
	power := math.Pow10(int(math.Floor(math.Log10(width / 5))))
	step := 10 * power
	for _, multiple := range []float64{5, 2} {
		if width/(multiple*power) <= 5 {
			step = multiple * power
		}
	}
	for i := math.Ceil(s.cheapest / step); i*step <= s.dearest; i++ {
		labels = append(labels, mark{X: s.x(i * step), Text: chart.Number(i * step)})
	}
	return labels
}

func (s scales) shortfallLabels() (labels []mark) {
	for power := s.lowest; power <= s.highest; power++ {
		labels = append(labels, mark{Y: s.y(math.Pow10(power)), Text: formatLevel(math.Pow10(power))})
	}
	labels[0].Text = "≤" + labels[0].Text
	return labels
}
