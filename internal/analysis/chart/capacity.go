package chart

import (
	"fmt"
	"math"
	"strings"
	"time"
)

const (
	spareCell  = '░'
	excessCell = '×'
)

// CapacityLegend explains a terminal's chart of a demand against a capacity.
const CapacityLegend = "█ demand   " + string(spareCell) + " spare capacity   " + string(excessCell) + " demand above capacity, whose share is the row \"short\""

// comparison is one column of a demand against a capacity.
type comparison struct {
	// capacity is the column's highest.
	capacity float64
	// excessFrom and excessTo are the capacity and the demand at the moment when the demand was furthest above.
	excessFrom, excessTo float64
	// demand and excess are sums over the column's time.
	demand, excess float64
}

// DrawAgainst adds a demand and a capacity that held from one time until another.
func (c *Curve) DrawAgainst(from, until time.Time, demand, capacity float64) {
	if c.against == nil {
		c.against = make([]comparison, len(c.columns))
	}
	if !until.After(from) {
		return
	}
	c.Draw(from, until, demand)
	c.Top = max(c.Top, capacity)
	start, end := c.axis.position(from), c.axis.position(until)
	for i := max(int(start), 0); i < len(c.against) && float64(i) < end; i++ {
		c.against[i].add(demand, capacity, min(end, float64(i+1))-max(start, float64(i)))
	}
}

func (c *comparison) add(demand, capacity, length float64) {
	c.capacity = max(c.capacity, capacity)
	if math.IsNaN(demand) {
		return
	}
	c.demand += demand * length
	c.excess += max(demand-capacity, 0) * length
	if demand-capacity > c.excessTo-c.excessFrom {
		c.excessFrom, c.excessTo = capacity, demand
	}
}

// share returns the part of the column's demand that was above the capacity.
func (c comparison) share() float64 {
	if c.demand <= 0 {
		return 0
	}
	return c.excess / c.demand
}

// shareCell rounds up, so that an excess shows here even if it is too small for the chart above.
func (c comparison) shareCell(worst float64) rune {
	if c.share() == 0 {
		return blocks[0]
	}
	return blocks[int(math.Ceil(c.share()/worst*eighths))]
}

func worstShare(curves []Curve) (worst float64) {
	for _, c := range curves {
		for _, column := range c.against {
			worst = max(worst, column.share())
		}
	}
	return worst
}

// HasCapacity reports whether the curve was drawn against a capacity.
func (c Curve) HasCapacity() bool { return c.against != nil }

// CapacityPath is the line of the capacity, in the box of [Curve.Path].
func (c Curve) CapacityPath() string {
	var path strings.Builder
	for i, column := range c.against {
		y := 100 - 100*c.height(column.capacity)
		if i == 0 {
			fmt.Fprintf(&path, "M0 %.1f", y)
		}
		fmt.Fprintf(&path, "V%.1fh1", y)
	}
	return path.String()
}

// ExcessPath outlines the demand that was above the capacity, in the box of [Curve.Path].
func (c Curve) ExcessPath() string {
	var path strings.Builder
	for i, column := range c.against {
		if column.excessTo > column.excessFrom {
			fmt.Fprintf(&path, "M%d %.1fh1V%.1fh-1z", i, 100-100*c.height(column.excessFrom), 100-100*c.height(column.excessTo))
		}
	}
	return path.String()
}
