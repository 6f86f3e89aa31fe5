package trace

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"hpad/internal/policy/manifest"
	"hpad/internal/text"
	"hpad/scaler"
)

const (
	// These limits allow a sync of about 50,000 replicas. Size alone would not limit memory, because {} takes over 100 bytes once decoded.
	maxLineSize    = 32 << 20
	maxLineObjects = 400_000
	maxLineValues  = 1_000_000
	// maxHistory is more than the longest window and rate limits need at one sync per second.
	maxHistory = 10_000
)

// ErrNoPolicy means that the trace recorded no policy, so the caller must supply one.
var ErrNoPolicy = errors.New("the trace holds no policy: name one with -f")

// Step is one replayed sync.
type Step struct {
	Policy     *scaler.Policy
	Seen       scaler.Observation
	Decision   scaler.Decision
	Conditions scaler.Conditions
}

// Replay decides each sync of a trace again. With a nil policy it follows the ones that the trace
// recorded. It ends at the first error, which starts with name and the line's number.
func Replay(name string, r io.Reader, policy *scaler.Policy) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		lines := bufio.NewScanner(text.NewReader(r))
		lines.Buffer(nil, maxLineSize)
		state := replayer{policy: policy, usesRecordedPolicy: policy == nil}
		number := 1
		for ; lines.Scan(); number++ {
			if len(bytes.TrimSpace(lines.Bytes())) == 0 {
				continue
			}
			step, err := state.next(lines.Bytes())
			if err != nil {
				yield(Step{}, fmt.Errorf("%s:%d: %w", name, number, text.ClipError(err)))
				return
			}
			if !yield(step, nil) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Step{}, fmt.Errorf("%s:%d: the line is longer than the limit of %d MiB", name, number, maxLineSize>>20))
		} else if err != nil {
			yield(Step{}, fmt.Errorf("%s: %w", name, err))
		}
	}
}

type replayer struct {
	policy             *scaler.Policy
	usesRecordedPolicy bool
	history            scaler.History
}

func (r *replayer) next(data []byte) (Step, error) {
	if bytes.Count(data, []byte(",")) >= maxLineValues || bytes.Count(data, []byte("{")) > maxLineObjects {
		return Step{}, fmt.Errorf("the line has more than %d values or %d objects, which are the limits", maxLineValues, maxLineObjects)
	}
	var l line
	if err := json.Unmarshal(data, &l); err != nil {
		return Step{}, explain(err)
	}
	if r.usesRecordedPolicy && l.Policy != nil {
		recorded := manifest.Read("policy", bytes.NewReader(l.Policy))
		if len(recorded.HPAs) != 1 {
			return Step{}, errors.Join(errors.New("the recorded policy is not valid"), recorded.Problems.Err())
		}
		r.policy = new(recorded.HPAs[0].Spec.Policy())
	}
	if err := r.check(l); err != nil {
		return Step{}, err
	}
	if l.History != nil {
		r.history = *l.History
	}
	if r.history.Len() > maxHistory {
		return Step{}, fmt.Errorf("the policy remembers more than %d recommendations and changes, which is the limit: check that the times rise", maxHistory)
	}
	seen := l.observation()
	decision := scaler.Decide(*r.policy, r.history, seen)
	r.history = scaler.Settle(decision, l.outcomeOf(decision))
	return Step{r.policy, seen, decision, r.history.Conditions()}, nil
}

func explain(err error) error {
	if field, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && field.Field != "" {
		return fmt.Errorf("%q must be of type %s, not %s", field.Field, field.Type, field.Value)
	}
	if at, ok := errors.AsType[*time.ParseError](err); ok {
		return fmt.Errorf("%.60q is not a time such as 2026-03-01T14:05:00Z or 2026-03-01T15:05:00+01:00", at.Value)
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("a trace has one JSON object on each line: %w", err)
	}
	return err
}

func (r *replayer) check(l line) error {
	switch {
	case r.policy == nil:
		return ErrNoPolicy
	case l.Time.IsZero():
		return errors.New(`"time" is required`)
	case l.Count == nil || *l.Count < 0:
		return errors.New(`"count" is required, and must not be negative`)
	case len(l.Metrics) > 0 && len(l.Metrics) != len(r.policy.Metrics):
		return fmt.Errorf(`"metrics" has %d readings, and the policy has %d metrics`, len(l.Metrics), len(r.policy.Metrics))
	}
	states := []scaler.ReplicaState{scaler.Pending, scaler.Running, scaler.Stopping, scaler.Failed}
	for _, replica := range l.Replicas {
		if !slices.Contains(states, replica.State) {
			return fmt.Errorf("replica %.60q has the state %.60q; expected one of %v", replica.ID, replica.State, states)
		}
	}
	return nil
}
