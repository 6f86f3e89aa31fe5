package scaler

import (
	"math"
	"math/big"
	"strconv"
)

// Milli is a quantity in thousandths: 250 is a quarter of a core, and 1000 is one byte or one job.
type Milli int64

// String writes whole numbers plainly and others as Kubernetes does: "30", "250m".
func (m Milli) String() string {
	if m%1000 == 0 {
		return strconv.FormatInt(int64(m/1000), 10)
	}
	return strconv.FormatInt(int64(m), 10) + "m"
}

// total is a sum that cannot overflow. An overflowed sum could read as no load.
type total struct {
	big.Int
	term big.Int // reused, so that add allocates nothing
}

func (t *total) add(m Milli) { t.Add(&t.Int, t.term.SetInt64(int64(m))) }

// mulDiv returns a × factor / b, truncated, and clamped to the range of an int64.
func mulDiv(a *big.Int, factor int64, b *big.Int) int64 {
	result := new(big.Int).Mul(a, big.NewInt(factor))
	if result.Quo(result, b).IsInt64() {
		return result.Int64()
	}
	return int64(result.Sign()) * math.MaxInt64
}

// ceilCount rounds up to a replica count.
func ceilCount(replicas float64) int {
	return int(min(max(math.Ceil(replicas), 0), math.MaxInt32))
}
