package trace

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestARecorderWaitsForNoDiskAndStartsARunAfterEachLostSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := make(chan error)
		var continues []bool
		r := NewRecorder(func(sync Sync) error {
			continues = append(continues, sync.Continues)
			return <-disk
		})
		record := func() error { return r.Record(Sync{Continues: true}) }
		if err := errors.Join(record(), record()); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		if err := record(); !errors.Is(err, errNotKeepingUp) {
			t.Errorf("while the disk hangs: %v", err)
		}

		full := errors.New("no space left")
		for _, err := range []error{full, nil, full} {
			disk <- err
		}
		r.Flush(time.Hour)
		if err := record(); !errors.Is(err, full) {
			t.Errorf("after a failed write: %v", err)
		}
		disk <- nil
		r.Flush(time.Hour)
		if got := fmt.Sprint(continues); got != "[true false true false]" {
			t.Errorf("the syncs that follow on from the last are %s", got)
		}
	})
}
