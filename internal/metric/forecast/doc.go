// Package forecast predicts an upper percentile of a workload's demand, a lead time ahead.
//
// Time is cut into steps, of a minute by default. At the start of each step, the model sums up the past in a few features (features.go):
// the present level, how restless that has been, and what followed this moment in earlier hours, days and weeks.
// The forecast is a weighted sum of them. Once the lead time has passed, the demand that came corrects the weights (regression.go).
//
// The model has no clock and no I/O, and all that it knows comes from [Model.Observe]. So it stores nothing: after a restart,
// the caller feeds it the past again, and the agent and the simulator get the same forecasts from the same demand.
package forecast
