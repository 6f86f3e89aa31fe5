// Package plugin reads a metric from an executable.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"time"

	backend "hpad/internal/backend/plugin"
	"hpad/internal/manifest"
	"hpad/internal/trace"
	"hpad/internal/usage"
	"hpad/scaler"
	"hpad/sources"
)

// readLimit leaves the plugin's own words time to reach the sync, whose deadline is 10 s.
const readLimit = 8 * time.Second

type source struct {
	program  backend.Program
	question backend.Request
}

// New returns the source for one metric of a policy in the namespace.
func New(program backend.Program, namespace string, id manifest.Identifier) sources.Source {
	question := backend.Request{Name: id.Name, Namespace: namespace, Query: id.Query}
	if id.Selector != nil {
		question.Labels = id.Selector.MatchLabels
	}
	return source{program, question}
}

func (s source) Read(ctx context.Context, request sources.Request) (scaler.Reading, error) {
	question, perReplica := s.question, request.Metric.Type.PerReplica()
	for _, r := range usage.Running(request.Replicas) {
		question.Replicas = append(question.Replicas, backend.Replica{ID: r.ID, Name: r.Name, Addresses: r.Addresses})
	}
	var reply trace.Reading
	if err := s.program.Call(ctx, readLimit, "read", question, &reply); err != nil {
		return scaler.Reading{}, err
	}
	reading := reply.Decode()
	var err error
	switch {
	case reading.Error != "":
		err = errors.New(reading.Error)
	case reading.Empty:
		err = sources.ErrEmpty
	case perReplica && len(reading.Samples) == 0:
		err = errors.New(`its reply needs a value for each replica, as in {"replicas": {"ID": {"value": 3}}}`)
	case !perReplica && reading.Value == nil:
		err = errors.New(`its reply needs a value, as in {"value": 3}`)
	}
	if err != nil {
		return scaler.Reading{}, fmt.Errorf("%s read: %w", s.program, err)
	}
	reading.Query = fmt.Sprint(s.program, " ", question.Query)
	return reading, nil
}
