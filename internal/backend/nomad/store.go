package nomad

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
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
	// writer marks this agent's writes, so that it recognises a write that succeeded although its reply was lost.
	writer string

	mu sync.Mutex
	// known has each record's variable, by its path, as it was last read or written.
	known map[string]*api.Variable
}

// Store returns the store whose variables are under root, in the default namespace. It makes no request.
func (b *Backend) Store(root string) *Store {
	return &Store{
		variables: b.storeClient.Variables(), locks: b.lockClient.Variables(), namespace: b.namespace, root: root,
		writer: rand.Text(), known: map[string]*api.Variable{},
	}
}

// Name implements [state.Store].
func (s *Store) Name() string { return "the Nomad variables under " + s.root + "/" }

func (s *Store) lockPath() string    { return s.root + "/lock" }
func (s *Store) recordsPath() string { return s.root + "/policies/" }

var notInPaths = regexp.MustCompile(`[^A-Za-z0-9-]`)

// pathOf starts with the policy's name, for people, and ends with a hash, which makes it unique.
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
	for _, varPath := range slices.Sorted(maps.Keys(s.known)) {
		switch record, err := s.decode(s.known[varPath]); {
		case errors.Is(err, state.ErrNewer):
			return state.Stored{}, err
		case err != nil:
			damaged = append(damaged, s.known[varPath])
			stored.PausesLost = true
			stored.Damage = fmt.Sprintf("%d variables were damaged, such as %s (%v), and are now under %s/damaged/", len(damaged), varPath, err, s.root)
		default:
			stored.Records = append(stored.Records, record)
		}
	}
	for _, variable := range damaged {
		if err := s.quarantine(ctx, variable); err != nil {
			return state.Stored{}, err
		}
	}
	return stored, nil
}

// fetch brings s.known up to date.
func (s *Store) fetch(ctx context.Context) error {
	listed, _, err := s.variables.PrefixList(s.root+"/", s.query(ctx))
	if err != nil {
		return s.explainForbidden(err, "read")
	}
	// Nomad answers a forbidden list with an empty one, which would look like a first start. The lock's variable shows that the list is real.
	// The error names the capability read, which includes list.
	if !slices.ContainsFunc(listed, func(v *api.VariableMetadata) bool { return v.Path == s.lockPath() }) {
		return s.denied("read")
	}
	present := map[string]bool{}
	calls, ctx := panics.NewGroupWithContext(ctx, storeConnections)
	for _, entry := range listed {
		present[entry.Path] = true
		if !strings.HasPrefix(entry.Path, s.recordsPath()) || s.indexOf(entry.Path) == entry.ModifyIndex {
			continue
		}
		calls.Go(func() error {
			variable, _, err := s.variables.Peek(entry.Path, s.query(ctx))
			if err == nil {
				s.remember(entry.Path, variable)
			}
			return s.explainForbidden(err, "read")
		})
	}
	err = calls.Wait()
	maps.DeleteFunc(s.known, func(varPath string, _ *api.Variable) bool { return !present[varPath] })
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

func (s *Store) quarantine(ctx context.Context, damaged *api.Variable) error {
	moved := api.Variable{Namespace: s.namespace, Path: fmt.Sprintf("%s/damaged/%.57s_%d", s.root, path.Base(damaged.Path), damaged.ModifyIndex), Items: damaged.Items}
	if _, _, err := s.variables.Update(&moved, s.write(ctx)); err != nil {
		return s.explainForbidden(err, "write")
	}
	return s.delete(ctx, damaged.Path)
}

// Save implements [state.Store]. Each write is a check-and-set, so a former leader's late write cannot undo a newer one.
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

func (s *Store) save(ctx context.Context, varPath string, record *state.Record) error {
	if record == nil {
		return s.delete(ctx, varPath)
	}
	return s.put(ctx, varPath, record)
}

func (s *Store) put(ctx context.Context, varPath string, record *state.Record) error {
	encoded, err := record.Encode()
	if err != nil {
		return err
	}
	written, _, err := s.variables.CheckedUpdate(&api.Variable{
		Namespace: s.namespace, Path: varPath, ModifyIndex: s.indexOf(varPath),
		Items: api.VariableItems{versionItem: strconv.Itoa(state.Version), writerItem: s.writer, recordItem: base64.StdEncoding.EncodeToString(encoded)},
	}, s.write(ctx))
	return s.recordWrite(varPath, written, err, "write")
}

func (s *Store) delete(ctx context.Context, varPath string) error {
	if s.indexOf(varPath) == 0 {
		return nil
	}
	_, err := s.variables.CheckedDelete(varPath, s.indexOf(varPath), s.write(ctx))
	return s.recordWrite(varPath, nil, err, "destroy")
}

// recordWrite remembers the variable that a write left, or that it conflicted with. So
// the next try can succeed, and only a leader tries again.
func (s *Store) recordWrite(varPath string, left *api.Variable, err error, capability string) error {
	if conflict, is := errors.AsType[api.ErrCASConflict](err); is {
		s.remember(varPath, conflict.Conflict)
		if value(conflict.Conflict).Items[writerItem] == s.writer {
			return fmt.Errorf("%s: %w", varPath, errOwnWrite)
		}
		return fmt.Errorf("%s has changed since this agent read it", varPath)
	}
	if err == nil {
		s.remember(varPath, left)
	}
	return s.explainForbidden(err, capability)
}

func (s *Store) remember(varPath string, variable *api.Variable) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known[varPath] = variable
	if value(variable).ModifyIndex == 0 {
		delete(s.known, varPath)
	}
}

func (s *Store) indexOf(varPath string) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return value(s.known[varPath]).ModifyIndex
}

func (s *Store) query(ctx context.Context) *api.QueryOptions { return query(ctx, s.namespace) }

func (s *Store) write(ctx context.Context) *api.WriteOptions {
	return write(ctx, s.namespace)
}

func (s *Store) explainForbidden(err error, capability string) error {
	if isForbidden(err) {
		return s.denied(capability)
	}
	return err
}

func (s *Store) denied(capability string) error {
	return fmt.Errorf("permission denied: the Nomad token needs the capability %s on the variables %s/* in namespace %q", capability, s.root, s.namespace)
}
