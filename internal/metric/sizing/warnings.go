package sizing

import (
	"fmt"
	"math"
	"slices"

	"hpad/internal/quantity"
	"hpad/scaler"
)

// Warning describes a side effect of the new requests.
type Warning struct {
	Message string `json:"message"`
	// Metric and AverageValue are set if the new request would shift a Utilization target.
	// AverageValue is then the target that keeps today's scaling.
	Metric       string             `json:"metric,omitempty"`
	AverageValue *quantity.Quantity `json:"averageValue,omitempty"`
}

func (s Subject) warnings(containers []Container) (warnings []Warning) {
	for _, metric := range s.Metrics {
		if warning, shifts := s.shift(metric, containers); shifts {
			warnings = append(warnings, warning)
		}
	}
	for _, c := range containers {
		for _, resource := range resources {
			a := c.Of(resource)
			limit := s.Limits[resource]
			if a != nil && limit > 0 && a.milli(0) > float64(limit) {
				format := scaler.Metric{Type: scaler.ResourceMetric, Name: string(resource)}.Format
				warnings = append(warnings, Warning{Message: fmt.Sprintf("The new %s request of %q is above its limit of %s: raise the limit with it.", resource, c.Name, format(limit))})
			}
		}
	}
	return warnings
}

// shift compares the use per replica that a Utilization target stands for, before and after.
// 70% of 500m is 350m, and 70% of 250m is 175m: the same load would get twice the replicas.
func (s Subject) shift(metric scaler.Metric, containers []Container) (Warning, bool) {
	if metric.Target.Type != scaler.UtilizationTarget {
		return Warning{}, false
	}
	resource := scaler.Resource(metric.Name)
	var before, after float64
	for name, requests := range s.Requests {
		if metric.Container != "" && metric.Container != name {
			continue
		}
		request, requested := requests[resource]
		if !requested {
			return Warning{}, false // the target does not work today, so there is nothing to keep
		}
		next := float64(request)
		if i := slices.IndexFunc(containers, func(c Container) bool { return c.Name == name }); i >= 0 && containers[i].Of(resource) != nil {
			next = containers[i].Of(resource).milli(request)
		}
		before += float64(request)
		after += next
	}
	// Utilization is counted in whole percent.
	if before == 0 || math.Abs(after/before-1) < 0.01 {
		return Warning{}, false
	}
	share := float64(metric.Target.Utilization) / 100
	today := shortQuantity(resource, before*share)
	return Warning{Metric: metric.String(), AverageValue: &today, Message: fmt.Sprintf(
		"The %s target of %d%% means %s per replica today, and would mean %s: the same load would get about %s times the replicas. "+
			"To scale as today, first change the target to type: AverageValue, averageValue: %[3]s (in HCL, average_value = \"%[3]s\").",
		metric, metric.Target.Utilization, today, shortQuantity(resource, after*share), number(roundToThreeDigits(before/after)))}, true
}

// milli returns the recommended amount as the scaler would see it. MHz are converted as today's request was.
func (a *Advice) milli(request scaler.Milli) float64 {
	switch {
	case a.Unit == mebibytes:
		return a.Recommended * mebibyte * 1000
	case a.Unit == cores:
		return a.Recommended * 1000
	case a.Unit == megahertz && a.Request == nil:
		return float64(request)
	case a.Unit == megahertz:
		return a.Recommended / *a.Request * float64(request)
	}
	return a.Recommended
}

// shortQuantity rounds thousandths to a short quantity. The error is under 1% for all but the smallest amounts.
func shortQuantity(resource scaler.Resource, milli float64) quantity.Quantity {
	if resource == scaler.CPU {
		return quantity.FromMilli(scaler.Milli(max(math.Round(milli), 1)))
	}
	text := fmt.Sprintf("%.0fKi", max(milli/1000/1024, 1))
	if whole := math.Round(milli / 1000 / mebibyte); math.Abs(whole*mebibyte*1000/milli-1) < 0.005 {
		text = fmt.Sprintf("%.0fMi", whole)
	}
	parsed, err := quantity.Parse(text)
	if err != nil { // only beyond petabytes
		return quantity.FromMilli(quantity.Round(milli / 1000))
	}
	return parsed
}

// roundToThreeDigits keeps three significant digits, or all whole digits if there are more.
func roundToThreeDigits(ratio float64) float64 {
	scale := math.Pow(10, max(2-math.Floor(math.Log10(ratio)), 0))
	return math.Round(ratio*scale) / scale
}
