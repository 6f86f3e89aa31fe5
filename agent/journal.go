package agent

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/text"
	"hpad/scaler"
)

// finding is something that holds after a sync, and that the operator should hear of once.
type finding struct {
	// topic is what the finding is about. A new finding on a topic replaces the last.
	topic   string
	level   hclog.Level
	summary string
	reason  scaler.Reason
	detail  string
	// fields are more for its line. The first pair says what it is about, and is on the line that clears it too.
	fields []any
	// event is the message of its event, and "" for a finding that is only a fact.
	event string
	// exact makes a detail that differs only in its numbers a new finding.
	exact bool
	// patience is how long the topic may have findings before they are worth a line.
	patience time.Duration
}

// journal logs each finding when it is new, and each problem again when it clears.
type journal struct {
	log  hclog.Logger
	open map[string]*entry
	// count, if set, hears of a finding at each sync that has it, with the series that it repeats.
	count func(f finding, series string)
}

func newJournal(log hclog.Logger, count func(finding, string)) journal {
	return journal{log, map[string]*entry{}, count}
}

type entry struct {
	since time.Time
	// said is the gist of what was logged on the topic. A fault that alternates between two errors is said twice, not for ever.
	said []string
	last finding
}

// maxSaid bounds the memory of one topic.
const maxSaid = 20

// numbers matches the ports, IDs and counts that make each occurrence of one error read differently.
var numbers = regexp.MustCompile(`[0-9a-f]*[0-9][0-9a-f]*`)

// update takes all the findings of a sync.
func (j *journal) update(findings []finding) {
	for _, topic := range slices.Sorted(maps.Keys(j.open)) {
		if slices.ContainsFunc(findings, func(f finding) bool { return f.topic == topic }) {
			continue
		}
		if e := j.open[topic]; e.said != nil && e.last.level >= hclog.Warn {
			lasted := time.Since(e.since).Round(time.Second).String()
			j.log.Info("cleared", append([]any{"reason", string(e.last.reason), "was", e.last.summary, "lasted", lasted}, e.last.fields[:min(len(e.last.fields), 2)]...)...)
		}
		delete(j.open, topic)
	}
	for _, f := range findings {
		j.raise(f)
	}
}

// raise takes one finding, and leaves the other topics as they are.
func (j *journal) raise(f finding) {
	e := j.open[f.topic]
	if e == nil {
		e = &entry{since: time.Now()}
		j.open[f.topic] = e
	}
	gist := f.summary + numbers.ReplaceAllString(f.detail, "#")
	if f.exact {
		gist = f.detail
	}
	if time.Since(e.since) < f.patience {
		return
	}
	if j.count != nil {
		j.count(f, fmt.Sprint(f.topic, e.since.UnixNano(), gist))
	}
	if slices.Contains(e.said, gist) {
		return
	}
	e.said, e.last = append(e.said[max(len(e.said)-maxSaid, 0):], gist), f
	j.log.Log(f.level, f.summary, append([]any{"reason", string(f.reason), "detail", text.Line(f.detail)}, f.fields...)...)
}
