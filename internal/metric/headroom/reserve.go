package headroom

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"hpad/internal/quantity"
)

// Reserve is memory to leave free: an amount, or a percentage of the host's. The zero value turns the check off.
type Reserve struct {
	bytes   int64
	percent float64
}

// DefaultReserve is 10%.
var DefaultReserve = Reserve{percent: 10}

// UnmarshalText reads "512Mi" or "10%".
func (r *Reserve) UnmarshalText(text []byte) error {
	if number, isShare := strings.CutSuffix(strings.TrimSpace(string(text)), "%"); isShare {
		percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if err != nil || !(percent >= 0 && percent <= 100) {
			return errors.New("must be from 0% to 100%")
		}
		*r = Reserve{percent: percent}
		return nil
	}
	amount, err := quantity.Parse(string(text))
	*r = Reserve{bytes: int64(amount.Milli()) / 1000}
	// An amount under 1Mi is a mistake, such as 512m meant as megabytes, or 10 meant as a percentage.
	if err != nil || (amount.Milli() != 0 && r.bytes < 1<<20) {
		return fmt.Errorf("%.64q is not an amount of 1Mi or more, such as 512Mi or 2Gi, a share such as 10%%, or 0 for none", text)
	}
	return nil
}

func (r Reserve) of(total int64) int64 { return r.bytes + int64(float64(total)*r.percent/100) }
