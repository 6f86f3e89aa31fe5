package nomad

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sync/errgroup"

	"hpad/internal/manifest"
	"hpad/internal/tree"
)

// ScalingBlocks follows the groups' scaling blocks. It fetches and reads each only when it has changed,
// and keeps only what was made of it. It is for one goroutine.
type ScalingBlocks[T any] struct {
	backend    *Backend
	namespaces []string
	read       func(manifest.ScalingBlock) T
	index      uint64
	known      map[blockVersion]*T
}

type blockVersion struct {
	id    string
	index uint64
}

// NewScalingBlocks follows those of the namespaces, or of all if none is named. Read is called concurrently.
func NewScalingBlocks[T any](b *Backend, namespaces []string, read func(manifest.ScalingBlock) T) *ScalingBlocks[T] {
	if slices.Contains(namespaces, api.AllNamespacesNamespace) {
		namespaces = nil
	}
	return &ScalingBlocks[T]{backend: b, namespaces: namespaces, read: read}
}

// Next returns all the blocks. After its first success, it waits a while for one to change.
func (s *ScalingBlocks[T]) Next(ctx context.Context) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, listWait+listSlack)
	defer cancel()
	options := query(ctx, api.AllNamespacesNamespace)
	options.WaitIndex, options.WaitTime, s.index = s.index, listWait, 0
	stubs, meta, err := s.backend.client.Scaling().ListPolicies(options)
	if err != nil {
		return nil, explain(err, "list-jobs and read-job", api.AllNamespacesNamespace)
	}
	stubs = slices.DeleteFunc(stubs, func(stub *api.ScalingPolicyListStub) bool {
		return stub.Type != api.ScalingPolicyTypeHorizontal || (len(s.namespaces) > 0 && !slices.Contains(s.namespaces, stub.Target["Namespace"]))
	})
	slices.SortFunc(stubs, func(a, b *api.ScalingPolicyListStub) int {
		return cmp.Or(cmp.Compare(a.Target["Namespace"], b.Target["Namespace"]), cmp.Compare(a.Target["Job"], b.Target["Job"]), cmp.Compare(a.Target["Group"], b.Target["Group"]))
	})
	found, err := s.fetch(ctx, stubs)

	// Even after a failure, so that a list too long for one call's time gets further with each.
	s.known = make(map[blockVersion]*T, len(stubs))
	blocks := make([]T, 0, len(stubs))
	for i, block := range found {
		if block != nil {
			s.known[blockVersion{stubs[i].ID, stubs[i].ModifyIndex}], blocks = block, append(blocks, *block)
		}
	}
	if err != nil {
		return nil, err
	}
	s.index = max(meta.LastIndex, 1)
	return blocks, nil
}

// fetch leaves nil for a policy that was deleted after the list.
func (s *ScalingBlocks[T]) fetch(ctx context.Context, stubs []*api.ScalingPolicyListStub) ([]*T, error) {
	blocks := make([]*T, len(stubs))
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(parallelCalls)
	for i, stub := range stubs {
		if blocks[i] = s.known[blockVersion{stub.ID, stub.ModifyIndex}]; blocks[i] != nil {
			continue
		}
		calls.Go(func() error {
			namespace := stub.Target["Namespace"]
			policy, _, err := s.backend.client.Scaling().GetPolicy(stub.ID, query(ctx, namespace))
			if err == nil {
				blocks[i] = new(s.read(newScalingBlock(policy)))
			} else if statusOf(err) == http.StatusNotFound {
				return nil
			}
			return explain(err, "list-jobs and read-job", namespace)
		})
	}
	return blocks, calls.Wait()
}

func newScalingBlock(policy *api.ScalingPolicy) manifest.ScalingBlock {
	block := manifest.ScalingBlock{Namespace: policy.Target["Namespace"], Job: policy.Target["Job"], Group: policy.Target["Group"]}
	// It was JSON a moment ago.
	text, _ := json.Marshal(map[string]any{"min": policy.Min, "max": policy.Max, "enabled": policy.Enabled, "policy": policy.Policy})
	block.SetJSON(tree.NewScalar(tree.Pos{File: fmt.Sprintf("job %s, group %s", block.Job, block.Group)}, string(text)))
	return block
}
