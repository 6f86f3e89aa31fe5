// Package quantity reads and writes Kubernetes quantities such as 500m, 1.5 and 128Mi.
package quantity

import (
	"fmt"
	"math"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"hpad/scaler"
)

// Quantity is a number whose thousandths fit in a [scaler.Milli]. The zero value is 0.
type Quantity struct{ canonical string }

// longExponent matches what the parser would spend minutes on, such as 1e-999999999.
var longExponent = regexp.MustCompile(`[eE][-+]?\d{3}`)

// Parse reads a quantity.
func Parse(text string) (Quantity, error) {
	const longest = 64
	if len(text) > longest || longExponent.MatchString(text) {
		return Quantity{}, fmt.Errorf("%.64q is out of range", text)
	}
	parsed, err := resource.ParseQuantity(strings.TrimSpace(text))
	if err != nil {
		return Quantity{}, fmt.Errorf("%q is not a quantity: %s", text, fixFor(strings.TrimSpace(text)))
	}
	if math.Abs(parsed.AsApproximateFloat64()) > math.MaxInt64/1000 {
		return Quantity{}, fmt.Errorf("%q is out of range", text)
	}
	// Adding zero drops the spelling that the parser keeps for some inputs.
	parsed.Add(resource.Quantity{})
	return Quantity{parsed.String()}, nil
}

// FromMilli returns the quantity for a measured value.
func FromMilli(m scaler.Milli) Quantity { return Quantity{m.String()} }

// Round returns the thousandths nearest to a measured value, or the nearest that fit.
// A positive value never becomes 0, since a trickle of work must still wake a workload.
func Round(value float64) scaler.Milli {
	const largest = 9e18
	if value > 0 {
		value = max(value, 0.001)
	}
	return scaler.Milli(min(max(math.Round(value*1000), -largest), largest))
}

// Milli returns the thousandths, rounded away from zero.
func (q Quantity) Milli() scaler.Milli { return scaler.Milli(q.parsed().MilliValue()) }

// Float returns the same float64 that Kubernetes computes with, to the last bit.
func (q Quantity) Float() float64 { return q.parsed().AsApproximateFloat64() }

func (q Quantity) parsed() *resource.Quantity { return new(resource.MustParse(q.String())) }

func (q Quantity) String() string {
	if q.canonical == "" {
		return "0"
	}
	return q.canonical
}

// MarshalText writes the canonical form.
func (q Quantity) MarshalText() ([]byte, error) { return []byte(q.String()), nil }

// UnmarshalText reads the quantity with [Parse].
func (q *Quantity) UnmarshalText(text []byte) (err error) {
	*q, err = Parse(string(text))
	return err
}

// UnmarshalJSON takes a number as well as a string.
func (q *Quantity) UnmarshalJSON(data []byte) error {
	return q.UnmarshalText([]byte(strings.Trim(string(data), `"`)))
}
