// Package policy has the policy document and the files that carry it.
//
// Package manifest reads, checks and writes the document. The others serve it: calendar for schedules, composefile
// for the files of a Compose project, and migrate for the Nomad Autoscaler's policies. None of them contacts a server.
package policy
