package nomad

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

// accessTTL is how long hpad caches whether the token has a capability.
const accessTTL = 15 * time.Second

// access caches what the token may do in one namespace.
type access struct {
	read   sharedFetch[expiring[bool]]
	bypass sharedFetch[expiring[bypassRights]]
}

// bypassRights says which of the two ways to bypass a deployment the token may use.
type bypassRights struct{ fail, register bool }

type expiring[T any] struct {
	value   T
	expires time.Time
}

// cachedAnswer returns the last answer until it expires, and then asks again. It returns the zero value if asking fails.
func cachedAnswer[T any](ctx context.Context, last sharedFetch[expiring[T]], ask func() (T, error)) T {
	answer, _ := last.get(ctx, func(old expiring[T]) (expiring[T], error) {
		if time.Now().Before(old.expires) {
			return old, nil
		}
		answer, err := ask()
		return expiring[T]{answer, time.Now().Add(accessTTL)}, err
	})
	return answer.value
}

func (b *Backend) accessTo(namespace string) *access {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.access[namespace] == nil {
		b.access[namespace] = &access{newSharedFetch[expiring[bool]](), newSharedFetch[expiring[bypassRights]]()}
	}
	return b.access[namespace]
}

// mayRead reports whether the token has read-job.
func (b *Backend) mayRead(ctx context.Context, namespace string) bool {
	return cachedAnswer(ctx, b.accessTo(namespace).read, func() (bool, error) {
		options := query(ctx, namespace)
		options.PerPage = 1
		_, _, err := b.client.Deployments().List(options)
		return err == nil, nil
	})
}

func (t *Tracker) bypassRights(ctx context.Context) bypassRights {
	return cachedAnswer(ctx, t.backend.accessTo(t.id.Namespace).bypass, func() (bypassRights, error) {
		if acl, err := t.backend.ownACL(ctx); err == nil {
			return acl.bypassRights(t.id.Namespace), nil
		}
		return t.probeBypassRights(ctx)
	})
}

func (a ACL) bypassRights(namespace string) bypassRights {
	return bypassRights{
		fail:     a.Allows(namespace, capFailDeployment, capSubmitJob),
		register: a.Allows(namespace, capPlanJob, capSubmitJob) && a.Allows(namespace, capRegisterJob, capSubmitJob),
	}
}

// probeBypassRights serves a token that cannot read its own ACL policies. It makes calls that need the same capabilities, and change nothing.
func (t *Tracker) probeBypassRights(ctx context.Context) (bypassRights, error) {
	job, err := t.rawJob(ctx)
	if err != nil {
		return bypassRights{}, err
	}
	// A plan needs submit-job, which allows both ways.
	if _, err := t.plan(ctx, registration{Job: job}); !isForbidden(err) {
		return bypassRights{fail: true, register: true}, transportError(err)
	}
	mayFail, err := t.mayFail(ctx)
	return bypassRights{fail: mayFail}, err
}

// mayFail tests for the narrower capability fail-deployment by failing a deployment that has already ended.
// Nomad checks the capability first, and then refuses the call, so nothing changes.
func (t *Tracker) mayFail(ctx context.Context) (bool, error) {
	deployments, _, err := t.backend.client.Jobs().Deployments(t.id.Name, false, query(ctx, t.id.Namespace))
	ended := slices.IndexFunc(deployments, func(d *api.Deployment) bool { return !newDeployment(d).IsOpen() })
	if err != nil || ended < 0 {
		return false, err
	}
	_, _, err = t.backend.client.Deployments().Fail(deployments[ended].ID, write(ctx, t.id.Namespace))
	return errorContains(err, textDeploymentEnded), transportError(err)
}

// transportError returns err only if Nomad did not reply at all.
func transportError(err error) error {
	if statusOf(err) != 0 {
		return nil
	}
	return err
}
