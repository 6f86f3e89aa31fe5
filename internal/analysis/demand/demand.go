// Package demand supplies the load for a simulation: from a CSV file, a trace, a Prometheus query or a built-in shape.
//
// A CSV file is read in steps (csv.go): split the rows (rows.go), find the header and the time column (layout.go),
// collect the columns (table.go, clock.go), and parse the times (times.go, zone.go, zone_names.go) and the values (values.go, numbers.go).
package demand

import (
	"errors"
	"fmt"
	"time"
)

// The limits keep a simulation within about a minute, and 500 MB.
const (
	MaxPoints = 3_000_000
	MaxLength = 366 * 24 * time.Hour
	maxSeries = 1000
	// maxValues is for all series together.
	maxValues = 10_000_000
)

// Demand is the load of a whole workload. Each value holds until the next time.
type Demand struct {
	// Times are in increasing order, and the last is the end of the demand.
	Times  []time.Time
	Series []Series
}

// Series is the load in the unit of one metric, summed over all replicas. NaN is a time with no data.
type Series struct {
	Name   string
	Values []float64
}

// Length is the time from the first value to the last.
func (d Demand) Length() time.Duration { return d.Times[len(d.Times)-1].Sub(d.Times[0]) }

func (d Demand) check() error {
	if len(d.Times) < 2 {
		return errors.New("a simulation needs values at two times or more")
	}
	return checkSize(d.Length(), len(d.Times))
}

func checkSize(length time.Duration, points int) error {
	switch {
	case length > MaxLength:
		return fmt.Errorf("the demand covers %.0f days, and the limit is %.0f", length.Hours()/24, MaxLength.Hours()/24)
	case points > MaxPoints:
		return fmt.Errorf("the demand has more than %d points, which is the limit", MaxPoints)
	}
	return nil
}
