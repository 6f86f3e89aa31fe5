package manifest

import "hpad/scaler"

// Each of these types takes one of a few words, and implements [tree.Enum].

type (
	// MetricType says what a metric measures.
	MetricType scaler.MetricType
	// ResourceName is cpu or memory.
	ResourceName scaler.Resource
	// TargetType says how a metric is compared with its target.
	TargetType scaler.TargetType
	// Select chooses among a direction's policies.
	Select scaler.Select
	// RateUnit says whether a rate limit counts replicas or percent.
	RateUnit scaler.RateUnit
	// Operator is how a Requirement compares a label.
	Operator string
	// OnEmpty says what an empty result means.
	OnEmpty string
)

// An empty result is no data, unless a metric says that it is zero.
const (
	NoData OnEmpty = "NoData"
	Zero   OnEmpty = "Zero"
)

// The operators of a Requirement.
const (
	In           Operator = "In"
	NotIn        Operator = "NotIn"
	Exists       Operator = "Exists"
	DoesNotExist Operator = "DoesNotExist"
)

func (MetricType) Values() []string {
	return words(scaler.ResourceMetric, scaler.ContainerResourceMetric, scaler.PodsMetric, scaler.ObjectMetric, scaler.ExternalMetric)
}

func (TargetType) Values() []string {
	return words(scaler.UtilizationTarget, scaler.AverageValueTarget, scaler.ValueTarget)
}

func (ResourceName) Values() []string { return words(scaler.CPU, scaler.Memory) }
func (Select) Values() []string {
	return words(scaler.SelectMax, scaler.SelectMin, scaler.SelectDisabled)
}
func (RateUnit) Values() []string { return words(scaler.PodsUnit, scaler.PercentUnit) }
func (Operator) Values() []string { return words(In, NotIn, Exists, DoesNotExist) }
func (OnEmpty) Values() []string  { return words(NoData, Zero) }

func words[T ~string](values ...T) []string {
	all := make([]string, len(values))
	for i, value := range values {
		all[i] = string(value)
	}
	return all
}
