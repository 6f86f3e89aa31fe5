package panics_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"hpad/internal/panics"
)

func first(items []error) error { return items[0] }

func TestAPanicInAGroupReachesWhoeverWaits(t *testing.T) {
	err := panics.Catch(func() error {
		calls := panics.NewGroup(1)
		calls.Go(func() error { return io.EOF })
		calls.Go(func() error { return first(nil) })
		_ = calls.Wait()
		return nil
	})
	if want := "index out of range [0] with length 0, in hpad/internal/panics_test.first:"; !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestAnErrorStaysAsItIs(t *testing.T) {
	calls := panics.NewGroup(1)
	calls.Go(func() error { return io.EOF })
	if err := panics.Catch(calls.Wait); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}
