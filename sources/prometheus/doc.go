// Package prometheus reads Pods, Object and External metrics with PromQL.
//
// A read (prometheus.go) has three steps:
//
//  1. Plan the query: the metric's own, or else an adapter rule's, or else the series of the metric's name (plan.go, object.go).
//  2. Run it, and add up the result or match its series to replicas (match.go).
//  3. Audit the samples behind the result (audit.go).
//
// # The audit
//
// A result does not show whether its data is complete: a sum over three exporters just reads lower when one is down.
// So the audit lists the selectors that the query reads, also through recording rules (recorded.go), and asks the
// server small questions about them, called probes (probes.go). It ignores the series of ended replicas (owners.go).
// From the answers it looks for these faults, in order:
//
//   - A negative or NaN series lowers a sum (audit.go). The read then also queries the sum without that series.
//   - A series is missing because its target is down (targets.go).
//   - A series has stopped getting samples (stalls.go).
//   - The range of a function such as rate has a gap (gaps.go).
//   - A job has lost all its targets (targets.go).
//
// The first fault becomes the reading's Doubt, so the reading can raise the count but cannot lower it.
//
// An empty result counts as 0 only if the policy says so and the audit finds no fault.
// If the server has never had the series, the reading warns that the name may be mistyped (existence.go).
package prometheus
