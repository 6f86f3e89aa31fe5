package sizing

import (
	"math"
	"slices"
	"strconv"
)

const (
	// Bucket n has the values up to bucketRatio^n, so a percentile is at most 5% too high. Stored histograms depend on this ratio.
	bucketRatio = 1.05
	// lastBucket ends above two million, which is more MHz than a machine has.
	lastBucket = 300
	// A bucket at either end is dropped once its weight is below this share of the total.
	negligible = 1e-5
)

// histogram records how long each level of use lasted. It has only the buckets from the lowest used level to the highest.
type histogram struct {
	First   int      `json:"first"`
	Weights []weight `json:"weights"`
}

// weight is in seconds.
type weight float64

// MarshalJSON keeps five digits, since the other twelve would be most of a record.
func (w weight) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(w), 'g', 5, 64), nil
}

// decayed returns a copy with each weight multiplied by a factor.
func (h histogram) decayed(factor float64) histogram {
	floor := h.total() * negligible
	for len(h.Weights) > 0 && h.Weights[0] < floor {
		h.First++
		h.Weights = h.Weights[1:]
	}
	for len(h.Weights) > 0 && h.Weights[len(h.Weights)-1] < floor {
		h.Weights = h.Weights[:len(h.Weights)-1]
	}
	h.Weights = slices.Clone(h.Weights)
	for i := range h.Weights {
		h.Weights[i] *= weight(factor)
	}
	return h
}

func (h *histogram) add(value float64, w weight) {
	bucket := min(int(math.Ceil(math.Log(max(value, 1))/math.Log(bucketRatio))), lastBucket)
	if len(h.Weights) == 0 {
		h.First = bucket
	}
	if below := h.First - bucket; below > 0 {
		h.First = bucket
		h.Weights = append(make([]weight, below), h.Weights...)
	}
	if above := bucket - h.First + 1 - len(h.Weights); above > 0 {
		h.Weights = append(h.Weights, make([]weight, above)...)
	}
	h.Weights[bucket-h.First] += w
}

func (h histogram) total() (sum weight) {
	for _, w := range h.Weights {
		sum += w
	}
	return sum
}

// quantile returns the level that use stayed within for a share of the time.
func (h histogram) quantile(share float64) float64 {
	bucket := h.First
	left := h.total() * weight(share)
	for i, w := range h.Weights {
		bucket = h.First + i
		left -= w
		if left <= 0 {
			break
		}
	}
	return math.Pow(bucketRatio, float64(bucket))
}
