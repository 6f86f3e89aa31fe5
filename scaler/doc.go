// Package scaler is the HorizontalPodAutoscaler algorithm: plain values in, a decision out.
//
// In one sync the caller calls [Decide], writes the new count if the decision asks for one, and
// calls [Settle], whose [History] goes into the next Decide. The package has no clock, I/O or
// goroutine, so the same observations always give the same decisions.
//
// # The steps of Decide
//
// A step may overrule those before it. Steps 3 to 6 are Kubernetes' algorithm, and the later ones are hpad's own.
//
//  1. Find the bounds. Open schedules replace the policy's (schedule.go), and the backend's overrule both (limit.go).
//  2. Check the current count (decide.go). A disabled workload and a zero that a person set stay as they are.
//     A count outside the bounds moves to the nearest bound. These cases skip to step 10.
//  3. Let each metric propose a count (propose.go, and samples.go for metrics with a value per replica).
//  4. Recommend the largest proposal (decide.go). If a metric has no data and the others would
//     scale down, recommend nothing and skip to step 7.
//  5. Apply the stabilization windows (stabilize.go). Time without data does not count towards a scale-down (gaps.go).
//  6. Apply the rate limits and the bounds (limit.go).
//  7. Wake the workload from zero, or remove its last replica once it is idle (activation.go).
//  8. Take a larger step while a metric is saturated or far over its target (burst.go).
//  9. Raise the count to the fallback once data has been missing for long enough (fallback.go).
//  10. Obey a pause (pause.go), or else restore a count that a deploy has reset (restore.go).
//
// The inputs are in policy.go, observation.go and history.go.
package scaler
