package nomad

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	backend "hpad/internal/backend/nomad"
	"hpad/internal/driver"
	"hpad/internal/server/api"
)

func (d *nomadDriver) MissingRights(ctx context.Context, namespaces []string) ([]driver.MissingRight, error) {
	cluster, err := d.cluster()
	if err != nil {
		return nil, err
	}
	work := backend.Work{Namespaces: namespaces, Searches: d.SearchScope() != "" && !d.env.Settings.NoDiscovery, Searched: d.config.Namespaces}
	if !d.searchesAllJobs() {
		work.Searched = namespacesOf(d.folderJobs)
	}
	if d.env.Settings.HA {
		work.StorePath = d.env.Settings.HAPath
	}
	rights, err := cluster.MissingRights(ctx, work)
	missing := make([]driver.MissingRight, len(rights))
	for i, right := range rights {
		missing[i] = driver.MissingRight(right)
	}
	return missing, err
}

func (d *nomadDriver) Issuer() api.Issuer {
	if !*cmp.Or(d.config.AcceptTokens, new(true)) {
		return nil
	}
	return issuer{d}
}

// issuer lets the callers of the agent's API use their own Nomad tokens.
type issuer struct{ *nomadDriver }

func (issuer) TokenHeader() string { return "X-Nomad-Token" }

func (i issuer) Verify(ctx context.Context, secret string) (api.Credential, error) {
	cluster, err := i.cluster()
	if err != nil {
		return api.Credential{}, err
	}
	token, err := cluster.LookUp(ctx, secret)
	switch {
	case errors.Is(err, backend.ErrNotAToken):
		return api.Credential{}, api.RejectedError{}
	case errors.Is(err, backend.ErrUnknownToken), errors.Is(err, backend.ErrExpiredToken), errors.Is(err, backend.ErrACLsOff):
		return api.Credential{}, api.RejectedError{Why: err.Error()}
	case err != nil:
		return api.Credential{}, err
	}
	description := fmt.Sprintf("the Nomad token %.64q (accessor %.36s)", token.Name, token.Accessor)
	if token.Name == "" {
		description = fmt.Sprintf("a Nomad token (accessor %.36s)", token.Accessor)
	}
	return api.Credential{ID: token.Accessor, Description: description, Expires: token.Expires, Rights: rights{token.ACL, cluster.DefaultNamespace()}}, nil
}

// rights lets a caller read the policies of the jobs that it may read, and steer those of the jobs that it may scale.
type rights struct {
	acl              backend.ACL
	defaultNamespace string
}

func (r rights) CheckRead(namespace string) error {
	return r.check(r.acl.MayRead, "read-job", namespace)
}

func (r rights) CheckScale(namespace string) error {
	return r.check(r.acl.MayScale, "scale-job", namespace)
}

func (r rights) check(allows func(namespace string) bool, capability, namespace string) error {
	namespace = cmp.Or(namespace, r.defaultNamespace)
	if !allows(namespace) {
		return fmt.Errorf("lacks the capability %s in namespace %.128q", capability, namespace)
	}
	return nil
}
