package status

import (
	"math"
	"strconv"

	"hpad/internal/metric/forecast"
)

// Forecast is a policy's forecast after a sync.
type Forecast struct {
	ForecastFigures
	// Message says what the forecast rests on, or why it is not used.
	Message string `json:"message"`
	// LearnedFrom says where the demand from before the forecast's start came from. PastError says why some of that is missing.
	LearnedFrom string `json:"learnedFrom,omitempty"`
	PastError   string `json:"pastError,omitempty"`
}

// ForecastFigures is the part of a forecast that the history keeps. Each demand is that of all replicas together.
type ForecastFigures struct {
	Metric string `json:"metric"`
	// Unit is "cores" for CPU, and empty for a metric that has its own.
	Unit        string          `json:"unit,omitempty"`
	LeadSeconds int             `json:"leadSeconds"`
	Reason      forecast.Reason `json:"reason"`
	// Demand is what the sync measured. It is nil if the metric had no data that could be trusted.
	Demand *float64 `json:"demand,omitempty"`
	// Expected is the most demand that is expected within the lead time, and Replicas the count that would serve it.
	// They are there whenever there is a forecast, even one that is not used.
	Expected *float64 `json:"expected,omitempty"`
	Replicas *int     `json:"replicas,omitempty"`
	// Outcome is that of the forecast whose lead time has just ended.
	Outcome  *forecast.Outcome  `json:"outcome,omitempty"`
	Accuracy *forecast.Accuracy `json:"accuracy,omitempty"`
}

// Format writes a demand for people, as exactly as a forecast can be: "6.8 cores", "1250".
func (f ForecastFigures) Format(demand float64) string {
	decimals := 0
	for limit := 100.0; demand < limit && decimals < 3; limit /= 10 {
		decimals++
	}
	number := strconv.FormatFloat(math.Round(demand*math.Pow10(decimals))/math.Pow10(decimals), 'f', -1, 64)
	if f.Unit == "" {
		return number
	}
	return number + " " + f.Unit
}
