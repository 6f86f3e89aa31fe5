package trace

import (
	"errors"
	"sync"

	"hpad/internal/backlog"
	"hpad/internal/manifest"
)

// maxWaiting is how many syncs may wait to be written. Each holds its observation in memory meanwhile.
const maxWaiting = 2000

var errNotKeepingUp = errors.New("writing the traces is stuck or too slow, so syncs are left out of them")

// Recorder writes syncs in the background, so that a disk which hangs holds up none.
type Recorder struct {
	*backlog.Queue[Sync]
	write func(Sync) error

	mu sync.Mutex
	// failures has an entry for each policy whose last write failed.
	failures map[manifest.Key]error
}

// NewRecorder takes the function that writes one sync, such as [Folder.Record].
func NewRecorder(write func(Sync) error) *Recorder {
	r := &Recorder{write: write, failures: map[manifest.Key]error{}}
	r.Queue = backlog.NewQueue(maxWaiting, r.handle)
	return r
}

// Record returns at once. So its error may be that of the policy's last sync.
func (r *Recorder) Record(sync Sync) error {
	failure := r.failure(sync.HPA.Key())
	if !r.Add(sync) || r.IsStuck() {
		return errNotKeepingUp
	}
	return failure
}

func (r *Recorder) handle(sync Sync) {
	key := sync.HPA.Key()
	sync.Continues = sync.Continues && r.failure(key) == nil
	err := r.write(sync)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.failures[key] = err
	} else {
		delete(r.failures, key)
	}
}

func (r *Recorder) failure(key manifest.Key) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failures[key]
}
