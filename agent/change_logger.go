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
	// delay is how long the topic may have findings before they are worth a line.
	delay time.Duration
}

// changeLogger logs each finding when it is new, and each problem again when it clears.
type changeLogger struct {
	log  hclog.Logger
	open map[string]*openTopic
	// count, if set, hears of a finding at each sync that has it, with the series that it repeats.
	count func(f finding, series string)
}

func newChangeLogger(log hclog.Logger, count func(finding, string)) changeLogger {
	return changeLogger{log, map[string]*openTopic{}, count}
}

type openTopic struct {
	since time.Time
	// logged has the signature of each line on the topic. So a fault that alternates between two errors is logged twice, and not for ever.
	logged []string
	last   finding
}

// maxLogged bounds the memory of one topic.
const maxLogged = 20

// numbers matches the ports, IDs and counts that make each occurrence of one error read differently.
var numbers = regexp.MustCompile(`[0-9a-f]*[0-9][0-9a-f]*`)

// update takes all the findings of a sync.
func (c *changeLogger) update(findings []finding) {
	for _, topic := range slices.Sorted(maps.Keys(c.open)) {
		if slices.ContainsFunc(findings, func(f finding) bool { return f.topic == topic }) {
			continue
		}
		if e := c.open[topic]; e.logged != nil && e.last.level >= hclog.Warn {
			lasted := time.Since(e.since).Round(time.Second).String()
			c.log.Info("cleared", append([]any{"reason", string(e.last.reason), "was", e.last.summary, "lasted", lasted}, e.last.fields[:min(len(e.last.fields), 2)]...)...)
		}
		delete(c.open, topic)
	}
	for _, f := range findings {
		c.raise(f)
	}
}

// raise takes one finding, and leaves the other topics as they are.
func (c *changeLogger) raise(f finding) {
	e := c.open[f.topic]
	if e == nil {
		e = &openTopic{since: time.Now()}
		c.open[f.topic] = e
	}
	signature := f.summary + numbers.ReplaceAllString(f.detail, "#")
	if f.exact {
		signature = f.detail
	}
	if time.Since(e.since) < f.delay {
		return
	}
	if c.count != nil {
		c.count(f, fmt.Sprint(f.topic, e.since.UnixNano(), signature))
	}
	if slices.Contains(e.logged, signature) {
		return
	}
	e.logged = append(e.logged[max(len(e.logged)-maxLogged, 0):], signature)
	e.last = f
	c.log.Log(f.level, f.summary, append([]any{"reason", string(f.reason), "detail", text.Line(f.detail)}, f.fields...)...)
}
