package docker

import (
	"context"

	"github.com/docker/docker/api/types/events"
)

// watcher receives the events of one project's containers.
type watcher struct {
	project string
	changed func(labels map[string]string)
}

// Watch calls changed with a container's labels whenever a container of the project starts, gets a signal,
// ends, is paused or changes its health, until ctx ends. Changed must not block.
func (b *Backend) Watch(ctx context.Context, project string, changed func(labels map[string]string)) {
	w := &watcher{project, changed}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watchers[w] = true
	context.AfterFunc(ctx, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.watchers, w)
	})
}

func (b *Backend) notifyWatchers(event events.Message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for w := range b.watchers {
		if w.project == event.Actor.Attributes[ProjectLabel] {
			w.changed(event.Actor.Attributes)
		}
	}
}
