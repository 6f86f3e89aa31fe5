package scaler

// Conditions are the three conditions of a HorizontalPodAutoscaler's status.
// Each keeps its last value until a sync sets it again.
type Conditions struct {
	AbleToScale    Condition `json:"AbleToScale,omitzero"`
	ScalingActive  Condition `json:"ScalingActive,omitzero"`
	ScalingLimited Condition `json:"ScalingLimited,omitzero"`
}

// Condition is a status and the reason for it. Its Reason is empty until a sync first sets it.
type Condition struct {
	Status  bool   `json:"status"`
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

// Reason is the stable word for a cause, the same in conditions, logs and traces.
type Reason string

// Reasons of AbleToScale. ScaleDeferred and ScaleWithheld are not Kubernetes'.
const (
	SucceededGetScale   Reason = "SucceededGetScale"
	FailedGetScale      Reason = "FailedGetScale"
	ReadyForNewScale    Reason = "ReadyForNewScale"
	ScaleUpStabilized   Reason = "ScaleUpStabilized"
	ScaleDownStabilized Reason = "ScaleDownStabilized"
	SucceededRescale    Reason = "SucceededRescale"
	FailedUpdateScale   Reason = "FailedUpdateScale"
	ScaleDeferred       Reason = "ScaleDeferred"
	ScaleWithheld       Reason = "ScaleWithheld"
)

// Reasons of ScalingActive, beside those of [MetricType.FailureReason]. ScalingPaused is not Kubernetes'.
const (
	ScalingPaused    Reason = "ScalingPaused"
	ValidMetricFound Reason = "ValidMetricFound"
	ScalingDisabled  Reason = "ScalingDisabled"
)

// Reasons of ScalingLimited.
const (
	DesiredWithinRange Reason = "DesiredWithinRange"
	ScaleUpLimit       Reason = "ScaleUpLimit"
	ScaleDownLimit     Reason = "ScaleDownLimit"
	TooManyReplicas    Reason = "TooManyReplicas"
	TooFewReplicas     Reason = "TooFewReplicas"
)

// FailureReason is the reason given when a metric of this type has no data.
func (t MetricType) FailureReason() Reason { return Reason("FailedGet" + t + "Metric") }
