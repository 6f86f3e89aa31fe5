package docker

import (
	"context"

	"github.com/docker/docker/api/types/events"
)

// watcher hears of one project's containers.
type watcher struct {
	project string
	changed func(labels map[string]string)
}

// Watch calls changed with a container's labels whenever one of a project starts, gets a signal, ends, is paused or
// changes its health, until life ends. Changed must not block.
func (b *Backend) Watch(life context.Context, project string, changed func(labels map[string]string)) {
	w := &watcher{project, changed}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watchers[w] = true
	context.AfterFunc(life, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.watchers, w)
	})
}

func (b *Backend) tellWatchers(event events.Message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for w := range b.watchers {
		if w.project == event.Actor.Attributes[ProjectLabel] {
			w.changed(event.Actor.Attributes)
		}
	}
}
