package nomad

import (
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

// ScalingBlocks follows the groups' scaling blocks, and fetches each only when it has changed.
// It is for one goroutine.
type ScalingBlocks struct {
	backend    *Backend
	namespaces []string
	index      uint64
	known      map[blockVersion]*api.ScalingPolicy
}

type blockVersion struct {
	id    string
	index uint64
}

// ScalingBlocks follows those of the namespaces, or of all if none is named.
func (b *Backend) ScalingBlocks(namespaces []string) *ScalingBlocks {
	if slices.Contains(namespaces, api.AllNamespacesNamespace) {
		namespaces = nil
	}
	return &ScalingBlocks{backend: b, namespaces: namespaces}
}

// Next returns all the blocks. After its first success, it waits a while for one to change.
func (s *ScalingBlocks) Next(ctx context.Context) ([]manifest.ScalingBlock, error) {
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
	policies, err := s.fetch(ctx, stubs)
	if err != nil {
		return nil, err
	}

	s.index, s.known = max(meta.LastIndex, 1), map[blockVersion]*api.ScalingPolicy{}
	var blocks []manifest.ScalingBlock
	for i, policy := range policies {
		if policy == nil {
			continue
		}
		s.known[blockVersion{stubs[i].ID, stubs[i].ModifyIndex}] = policy
		blocks = append(blocks, newScalingBlock(policy))
	}
	slices.SortFunc(blocks, func(a, b manifest.ScalingBlock) int {
		return slices.Compare([]string{a.Namespace, a.Job, a.Group}, []string{b.Namespace, b.Job, b.Group})
	})
	return blocks, nil
}

// fetch leaves nil for a policy that was deleted after the list.
func (s *ScalingBlocks) fetch(ctx context.Context, stubs []*api.ScalingPolicyListStub) ([]*api.ScalingPolicy, error) {
	policies := make([]*api.ScalingPolicy, len(stubs))
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(parallelCalls)
	for i, stub := range stubs {
		if policies[i] = s.known[blockVersion{stub.ID, stub.ModifyIndex}]; policies[i] != nil {
			continue
		}
		calls.Go(func() (err error) {
			namespace := stub.Target["Namespace"]
			if policies[i], _, err = s.backend.client.Scaling().GetPolicy(stub.ID, query(ctx, namespace)); statusOf(err) == http.StatusNotFound {
				return nil
			}
			return explain(err, "list-jobs and read-job", namespace)
		})
	}
	return policies, calls.Wait()
}

func newScalingBlock(policy *api.ScalingPolicy) manifest.ScalingBlock {
	block := manifest.ScalingBlock{Namespace: policy.Target["Namespace"], Job: policy.Target["Job"], Group: policy.Target["Group"]}
	// It was JSON a moment ago.
	text, _ := json.Marshal(map[string]any{"min": policy.Min, "max": policy.Max, "enabled": policy.Enabled, "policy": policy.Policy})
	block.SetJSON(tree.NewScalar(tree.Pos{File: fmt.Sprintf("job %s, group %s", block.Job, block.Group)}, string(text)))
	return block
}
