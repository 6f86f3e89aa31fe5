package scaler

import (
	"math"
	"math/big"
	"math/bits"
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

// total is a sum of 128 bits, which cannot overflow. An overflowed sum could read as no load.
type total struct {
	high int64
	low  uint64
}

func totalOf(n int64) total { return total{high: n >> 63, low: uint64(n)} }

func (t total) plus(other total) total {
	low, carry := bits.Add64(t.low, other.low, 0)
	return total{high: t.high + other.high + int64(carry), low: low}
}

func (t total) isPositive() bool { return t.high >= 0 && t != total{} }

func (t total) big() *big.Int {
	n := big.NewInt(t.high)
	return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(t.low))
}

// mulDiv returns a × factor / b, truncated, and clamped to the range of an int64. The factor and b are positive.
func mulDiv(a total, factor int64, b total) int64 {
	if a.high == 0 && b.high == 0 && a.low <= uint64(math.MaxInt64/factor) {
		return int64(a.low * uint64(factor) / b.low)
	}
	result := new(big.Int).Mul(a.big(), big.NewInt(factor))
	if result.Quo(result, b.big()).IsInt64() {
		return result.Int64()
	}
	return int64(result.Sign()) * math.MaxInt64
}

// ceilCount rounds up to a replica count.
func ceilCount(replicas float64) int {
	return int(min(max(math.Ceil(replicas), 0), math.MaxInt32))
}
