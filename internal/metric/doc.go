// Package metric has the arithmetic of measuring, for whichever backend the figures come from.
//
// Package usage averages CPU and memory, sizing turns them into recommended requests, and headroom keeps a host's
// memory reserve. Package promql builds and reads queries, and adapter applies Prometheus Adapter rules.
package metric
