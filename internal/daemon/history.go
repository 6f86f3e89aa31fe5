package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"

	"hpad/agent"
	"hpad/internal/server/api"
	"hpad/internal/state"
	"hpad/internal/state/history"
	"hpad/internal/state/statefile"
	"hpad/internal/status"
)

const (
	historyFolder = "history"
	// maxAgentsPerFolder is how many agents with --ha can have the same state folder. Each takes the first history in it that is free.
	maxAgentsPerFolder = 8
)

// keptHistory is the agent's history. Its store is nil if that is turned off, or if it cannot be opened.
// The agent runs all the same, since scaling matters more than the record of it.
type keptHistory struct {
	store   *history.Store
	openErr error
	// temporary is a folder to remove at the end.
	temporary string
}

func (d Daemon) openHistory(records store) (kept keptHistory) {
	switch {
	case d.Settings.History.Retention == 0:
	// A dry run can have the settings of a real agent, and must not mix its decisions into that one's.
	case d.Settings.DryRun:
		if kept.temporary, kept.openErr = os.MkdirTemp("", "hpad-dry-run-"); kept.openErr == nil {
			kept.store, kept.openErr = history.Open(kept.temporary, d.Settings.History)
		}
	case d.Settings.HA:
		kept.store, kept.openErr = d.openFreeHistory()
	default:
		kept.store, kept.openErr = history.Open(filepath.Join(records.file.Dir(), historyFolder), d.Settings.History)
		if kept.openErr == nil {
			kept.store.Predecessors = predecessorsOf(records.file)
		}
	}
	return kept
}

func (d Daemon) openFreeHistory() (store *history.Store, err error) {
	dir := d.Settings.StateDir
	if dir == "" {
		if dir, err = statefile.DefaultDir(d.identity()); err != nil {
			return nil, err
		}
	}
	store, err = history.Open(filepath.Join(dir, historyFolder), d.Settings.History)
	for n := 2; errors.Is(err, statefile.ErrInUse) && n <= maxAgentsPerFolder; n++ {
		store, err = history.Open(filepath.Join(dir, fmt.Sprint(historyFolder, "-", n)), d.Settings.History)
	}
	return store, err
}

func predecessorsOf(file *statefile.File) func(state.Target) []string {
	return func(target state.Target) (dirs []string) {
		for _, dir := range file.Predecessors(target) {
			dirs = append(dirs, filepath.Join(dir, historyFolder))
		}
		return dirs
	}
}

// listenTo has the agent's syncs recorded for its forecasts to learn from, and the history's problems listed with the agent's.
func (h keptHistory) listenTo(setup *agent.Setup) {
	setup.OtherProblems = append(setup.OtherProblems, h.problems)
	if h.store != nil {
		setup.Listeners = append(setup.Listeners, history.NewRecorder(h.store, setup.Log))
		setup.RecordedDemand = h.store.ReadDemand
	}
}

// start begins to tidy the history and, for one of several agents, to copy the leader's.
func (h keptHistory) start(ctx context.Context, access api.Access, routes api.Server, log hclog.Logger) {
	if h.openErr != nil {
		log.Warn("cannot keep a history", "reason", status.FailedHistory, "detail", h.openErr)
	}
	if h.store == nil {
		return
	}
	go h.store.Run(ctx, log)
	if routes.Leader != nil {
		copier := api.HistoryCopier{Access: access, Leader: routes.Leader, Leading: routes.Agent.Leading, History: h.store, Log: log}
		go copier.Run(ctx)
	}
}

func (h keptHistory) problems() []status.Problem {
	err := h.openErr
	if h.store != nil {
		err = h.store.Err()
	}
	if err == nil {
		return nil
	}
	return []status.Problem{{Subject: "the history", Reason: status.FailedHistory, Message: err.Error()}}
}

func (h keptHistory) close() {
	if h.store != nil {
		_ = h.store.Close() // it holds only a lock
	}
	if h.temporary != "" {
		_ = os.RemoveAll(h.temporary) // the system clears its temporary folders too
	}
}
