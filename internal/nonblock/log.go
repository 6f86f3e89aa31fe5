package nonblock

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
)

// maxLines leaves room for one line from each policy of the largest agent, and takes a few megabytes.
const maxLines = 20_000

// Log is a logger that never waits for its output. When its queue is full it drops lines, and later logs how many.
type Log struct {
	hclog.Logger
	*Queue[string]
	out     io.Writer
	dropped atomic.Int64
	failure atomic.Pointer[error]
}

// NewLog returns a Log that writes to options.Output.
func NewLog(options hclog.LoggerOptions) *Log {
	l := &Log{out: options.Output}
	l.Queue = NewQueue(maxLines, l.print)
	options.Output = lineWriter{l}
	l.Logger = hclog.New(&options)
	return l
}

type lineWriter struct{ log *Log }

func (w lineWriter) Write(line []byte) (int, error) {
	if !w.log.Add(string(line)) {
		w.log.dropped.Add(1)
	}
	return len(line), nil
}

func (l *Log) print(line string) {
	// The queue has just made room for this notice.
	if dropped := l.dropped.Swap(0); dropped > 0 {
		l.Error("log lines were dropped, since they were not being read", "reason", "FailedLog", "lines", dropped)
	}
	_, err := io.WriteString(l.out, line)
	l.failure.Store(&err)
}

// Check returns an error while the output is stuck or failing.
func (l *Log) Check() error {
	if l.IsStuck() {
		return errors.New("nothing reads the agent's standard error, so its lines wait or are dropped; scaling goes on")
	}
	if failure := l.failure.Load(); failure != nil && *failure != nil {
		return fmt.Errorf("its lines are lost, and scaling goes on: %w", *failure)
	}
	return nil
}
