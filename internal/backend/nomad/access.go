package nomad

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

// accessLife is how long it is believed that the token may do something, or may not.
const accessLife = 15 * time.Second

// access is what the token may do in one namespace. Nomad has no call that tells, so hpad makes calls that
// need the same capabilities and change nothing.
type access struct {
	read   shared[expiring[bool]]
	bypass shared[expiring[rights]]
}

// rights are those to the two ways past a deployment.
type rights struct{ fail, register bool }

type expiring[T any] struct {
	value   T
	expires time.Time
}

// recall returns the last answer while that is fresh, and else asks. It returns the zero value if there is no answer.
func recall[T any](ctx context.Context, last shared[expiring[T]], ask func() (T, error)) T {
	answer, _ := last.get(ctx, func(old expiring[T]) (expiring[T], error) {
		if time.Now().Before(old.expires) {
			return old, nil
		}
		answer, err := ask()
		return expiring[T]{answer, time.Now().Add(accessLife)}, err
	})
	return answer.value
}

func (b *Backend) accessTo(namespace string) *access {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.access[namespace] == nil {
		b.access[namespace] = &access{newShared[expiring[bool]](), newShared[expiring[rights]]()}
	}
	return b.access[namespace]
}

// mayRead reports whether the token has read-job.
func (b *Backend) mayRead(ctx context.Context, namespace string) bool {
	return recall(ctx, b.accessTo(namespace).read, func() (bool, error) {
		options := query(ctx, namespace)
		options.PerPage = 1
		_, _, err := b.client.Deployments().List(options)
		return err == nil, nil
	})
}

func (t *Tracker) rights(ctx context.Context) rights {
	return recall(ctx, t.backend.accessTo(t.id.Namespace).bypass, func() (rights, error) {
		job, err := t.rawJob(ctx)
		if err != nil {
			return rights{}, err
		}
		// A plan needs submit-job, which allows both ways.
		if _, err := t.plan(ctx, registration{Job: job}); !isForbidden(err) {
			return rights{fail: true, register: true}, unanswered(err)
		}
		mayFail, err := t.mayFail(ctx)
		return rights{fail: mayFail}, err
	})
}

// mayFail looks for the narrower capability fail-deployment, which Nomad checks before it refuses to fail a deployment that has ended.
func (t *Tracker) mayFail(ctx context.Context) (bool, error) {
	deployments, _, err := t.backend.client.Jobs().Deployments(t.id.Name, false, query(ctx, t.id.Namespace))
	ended := slices.IndexFunc(deployments, func(d *api.Deployment) bool { return !newDeployment(d).IsOpen() })
	if err != nil || ended < 0 {
		return false, err
	}
	_, _, err = t.backend.client.Deployments().Fail(deployments[ended].ID, write(ctx, t.id.Namespace))
	return says(err, alreadyEnded), unanswered(err)
}

// unanswered returns an error only if Nomad did not reply.
func unanswered(err error) error {
	if statusOf(err) != 0 {
		return nil
	}
	return err
}
