package nomad

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/nomad/api"

	"hpad/internal/panics"

	"hpad/internal/policy/manifest"
	"hpad/internal/state"
)

const (
	versionItem = "version"
	recordItem  = "record"
	writerItem  = "writer"
)

var errOwnWrite = errors.New("an earlier write of this agent has landed late")

// Store is a [state.Store] with one variable for each policy.
type Store struct {
	variables, locks *api.Variables
	namespace, root  string
	// writer marks this agent's writes, so that it knows one that landed although its reply never came.
	writer string

	mu sync.Mutex
	// known has each record's variable, by its path, as it was last read or written.
	known map[string]*api.Variable
}

// Store makes no call. The variables are under root, in the default namespace.
func (b *Backend) Store(root string) *Store {
	return &Store{
		variables: b.forStore.Variables(), locks: b.forLock.Variables(), namespace: b.namespace, root: root,
		writer: rand.Text(), known: map[string]*api.Variable{},
	}
}

// Name implements [state.Store].
func (s *Store) Name() string { return "the Nomad variables under " + s.root + "/" }

func (s *Store) lockPath() string    { return s.root + "/lock" }
func (s *Store) recordsPath() string { return s.root + "/policies/" }

var notInPaths = regexp.MustCompile(`[^A-Za-z0-9-]`)

// pathOf is readable at its start, and unique by its end.
func (s *Store) pathOf(key manifest.Key) string {
	return fmt.Sprintf("%s%.40s_%.8x", s.recordsPath(), notInPaths.ReplaceAllString(key.Name, "-"), sha256.Sum256([]byte(key.Namespace+"/"+key.Name)))
}

// Load implements [state.Store], for the holder of the lock.
func (s *Store) Load(ctx context.Context) (state.Stored, error) {
	if err := s.fetch(ctx); err != nil {
		return state.Stored{}, err
	}
	var stored state.Stored
	var damaged []*api.Variable
	for _, at := range slices.Sorted(maps.Keys(s.known)) {
		switch record, err := s.decode(s.known[at]); {
		case errors.Is(err, state.ErrNewer):
			return state.Stored{}, err
		case err != nil:
			damaged = append(damaged, s.known[at])
			stored.PausesLost = true
			stored.Damage = fmt.Sprintf("%d variables were damaged, such as %s (%v), and are now under %s/damaged/", len(damaged), at, err, s.root)
		default:
			stored.Records = append(stored.Records, record)
		}
	}
	for _, variable := range damaged {
		if err := s.setAside(ctx, variable); err != nil {
			return state.Stored{}, err
		}
	}
	return stored, nil
}

// fetch brings what is known up to date.
func (s *Store) fetch(ctx context.Context) error {
	listed, _, err := s.variables.PrefixList(s.root+"/", s.query(ctx))
	if err != nil {
		return s.explain(err, "list")
	}
	// Nomad answers a list that the token may not see with an empty one, which would pass for a first start.
	if !slices.ContainsFunc(listed, func(v *api.VariableMetadata) bool { return v.Path == s.lockPath() }) {
		return s.denied("list")
	}
	present := map[string]bool{}
	calls, ctx := panics.NewGroupWithContext(ctx, storeConnections)
	for _, entry := range listed {
		if present[entry.Path] = true; !strings.HasPrefix(entry.Path, s.recordsPath()) || s.indexOf(entry.Path) == entry.ModifyIndex {
			continue
		}
		calls.Go(func() error {
			variable, _, err := s.variables.Peek(entry.Path, s.query(ctx))
			if err == nil {
				s.remember(entry.Path, variable)
			}
			return s.explain(err, "read")
		})
	}
	err = calls.Wait()
	maps.DeleteFunc(s.known, func(at string, _ *api.Variable) bool { return !present[at] })
	return err
}

func (s *Store) decode(variable *api.Variable) (state.Record, error) {
	if err := state.CheckVersion(variable.Items[versionItem]); err != nil {
		return state.Record{}, err
	}
	encoded, err := base64.StdEncoding.DecodeString(variable.Items[recordItem])
	if err != nil {
		return state.Record{}, err
	}
	record, err := state.Decode(encoded)
	if err == nil && s.pathOf(record.Key()) != variable.Path {
		err = errors.New("the record is another policy's")
	}
	return record, err
}

func (s *Store) setAside(ctx context.Context, damaged *api.Variable) error {
	aside := api.Variable{Namespace: s.namespace, Path: fmt.Sprintf("%s/damaged/%.57s_%d", s.root, path.Base(damaged.Path), damaged.ModifyIndex), Items: damaged.Items}
	if _, _, err := s.variables.Update(&aside, s.write(ctx)); err != nil {
		return s.explain(err, "write")
	}
	return s.delete(ctx, damaged.Path)
}

// Save implements [state.Store]. Each write is a check-and-set, so a late one of a former leader undoes nothing.
func (s *Store) Save(ctx context.Context, records map[manifest.Key]*state.Record) error {
	calls := panics.NewGroup(storeConnections)
	for key, record := range records {
		calls.Go(func() error {
			err := s.save(ctx, s.pathOf(key), record)
			if errors.Is(err, errOwnWrite) {
				err = s.save(ctx, s.pathOf(key), record)
			}
			return err
		})
	}
	return calls.Wait()
}

func (s *Store) save(ctx context.Context, at string, record *state.Record) error {
	if record == nil {
		return s.delete(ctx, at)
	}
	return s.put(ctx, at, record)
}

func (s *Store) put(ctx context.Context, at string, record *state.Record) error {
	encoded, err := record.Encode()
	if err != nil {
		return err
	}
	written, _, err := s.variables.CheckedUpdate(&api.Variable{
		Namespace: s.namespace, Path: at, ModifyIndex: s.indexOf(at),
		Items: api.VariableItems{versionItem: strconv.Itoa(state.Version), writerItem: s.writer, recordItem: base64.StdEncoding.EncodeToString(encoded)},
	}, s.write(ctx))
	return s.settle(at, written, err, "write")
}

func (s *Store) delete(ctx context.Context, at string) error {
	if s.indexOf(at) == 0 {
		return nil
	}
	_, err := s.variables.CheckedDelete(at, s.indexOf(at), s.write(ctx))
	return s.settle(at, nil, err, "destroy")
}

// settle remembers what a write left. After a conflict the next try can succeed, but only a leader makes one.
func (s *Store) settle(at string, left *api.Variable, err error, capability string) error {
	if conflict, is := errors.AsType[api.ErrCASConflict](err); is {
		s.remember(at, conflict.Conflict)
		if value(conflict.Conflict).Items[writerItem] == s.writer {
			return fmt.Errorf("%s: %w", at, errOwnWrite)
		}
		return fmt.Errorf("%s has changed since this agent read it", at)
	}
	if err == nil {
		s.remember(at, left)
	}
	return s.explain(err, capability)
}

func (s *Store) remember(at string, variable *api.Variable) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known[at] = variable; value(variable).ModifyIndex == 0 {
		delete(s.known, at)
	}
}

func (s *Store) indexOf(at string) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return value(s.known[at]).ModifyIndex
}

func (s *Store) query(ctx context.Context) *api.QueryOptions { return query(ctx, s.namespace) }

func (s *Store) write(ctx context.Context) *api.WriteOptions {
	return write(ctx, s.namespace)
}

func (s *Store) explain(err error, capability string) error {
	if statusOf(err) == http.StatusForbidden {
		return s.denied(capability)
	}
	return err
}

func (s *Store) denied(capability string) error {
	return fmt.Errorf("permission denied: the Nomad token needs the capability %s on the variables %s/* in namespace %q", capability, s.root, s.namespace)
}
