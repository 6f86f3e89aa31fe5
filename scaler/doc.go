// Package scaler is the HorizontalPodAutoscaler algorithm: plain values in, a decision out.
//
// One sync is a call to [Decide], a write by the caller if the decision asks for one, and a call
// to [Settle], whose [History] goes into the next Decide. The package has no clock, I/O or
// goroutine, so the same observations always give the same decisions.
package scaler
