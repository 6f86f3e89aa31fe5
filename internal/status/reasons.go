package status

// The types of a policy's conditions. The first three are those of Kubernetes.
const (
	AbleToScale    = "AbleToScale"
	ScalingActive  = "ScalingActive"
	ScalingLimited = "ScalingLimited"
	ReplicasPlaced = "ReplicasPlaced"
	ReplicasReady  = "ReplicasReady"
	CountKept      = "CountKept"
)

// The reasons that the agent gives, and that other packages look for.
const (
	// ScaleUnanswered is that of AbleToScale while a call to scale takes long.
	ScaleUnanswered = "ScaleUnanswered"
	// SyncOverdue is that of a note on a sync that has outlasted every deadline.
	SyncOverdue = "SyncOverdue"
	// StuckAtZero is that of a note on a rate limit that allows no step from 0.
	StuckAtZero = "StuckAtZero"
	// SuccessfulRescale is that of the event of a scale.
	SuccessfulRescale = "SuccessfulRescale"
)
