// Package panics keeps a bug in the work for one policy from ending the agent, and with it every other policy.
package panics

import (
	"fmt"
	"runtime"
	"strings"

	"hpad/internal/text"
)

// Error is a panic that was caught.
type Error struct {
	value string
	// calls are the innermost functions that led to it, with their lines.
	calls []string
}

func (e *Error) Error() string {
	return fmt.Sprintf("this is a bug in hpad: panic: %s, in %s", e.value, strings.Join(e.calls, " < "))
}

// Catch returns what call does, or an [Error] if it panics.
func Catch(call func() error) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case *Error:
			err = value // a Group passed it on, and it names the place where it began
		default:
			err = &Error{text.Clip(fmt.Sprint(value), text.MessageSize/2), callsToPanic()}
		}
	}()
	return call()
}

// callsToPanic works only in a deferred function, where the stack of the panic is still there.
func callsToPanic() (calls []string) {
	// The first three frames are runtime.Callers, this function and the deferred one.
	const ownFrames, mostCalls = 3, 5
	counters := make([]uintptr, 32)
	frames := runtime.CallersFrames(counters[:runtime.Callers(ownFrames, counters)])
	for more := true; more && len(calls) < mostCalls; {
		var frame runtime.Frame
		if frame, more = frames.Next(); !strings.HasPrefix(frame.Function, "runtime.") {
			calls = append(calls, fmt.Sprintf("%s:%d", frame.Function, frame.Line))
		}
	}
	return calls
}
