package simulate

import (
	"fmt"

	"hpad/internal/analysis/chart"
	"hpad/scaler"
)

// unit is what a demand is measured in. It is empty for a metric whose unit hpad does not know.
type unit string

const (
	cores     unit = "cores"
	bytes     unit = "bytes"
	perSecond unit = "jobs a second"
)

var resourceUnits = map[scaler.Resource]unit{scaler.CPU: cores, scaler.Memory: bytes}

// format writes an amount much as a flag would take it: 500m or 5.6 of CPU, 1.5Gi of memory, 20/s of a queue.
func (u unit) format(amount float64) string {
	switch {
	case u == cores && amount > 0 && amount < 1:
		return fmt.Sprintf("%.3gm", 1000*amount)
	case u == perSecond:
		return chart.Number(amount) + "/s"
	case u == bytes:
		return formatBytes(amount)
	}
	return chart.Number(amount)
}

func formatBytes(amount float64) string {
	suffix := ""
	for _, larger := range []string{"Ki", "Mi", "Gi", "Ti"} {
		if amount >= 1024 {
			amount /= 1024
			suffix = larger
		}
	}
	return chart.Number(amount) + suffix
}
