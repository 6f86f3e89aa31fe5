package state_test

import (
	"crypto/rand"
	"testing"
	"time"

	"hpad/internal/metric/usage"
	"hpad/internal/state"
	"hpad/scaler"
)

func TestUsageNeverKeepsARecordFromBeingStored(t *testing.T) {
	for containers, want := range map[int]int{3: 3, 5000: 0} {
		var uses []usage.Use
		for range containers {
			uses = append(uses, usage.Use{Container: rand.Text(), CPU: new(scaler.Milli(1))})
		}
		record := state.Record{Pause: &state.Pause{}}
		record.Usage = record.Usage.With(uses, nil, time.Second, time.Now())
		encoded, err := record.Encode()
		if err == nil {
			record, err = state.Decode(encoded)
		}
		if err != nil || len(encoded) > 45<<10 || len(record.Usage) != want || record.Pause == nil {
			t.Errorf("%d containers became %d in %d bytes, with the pause %v: %v", containers, len(record.Usage), len(encoded), record.Pause, err)
		}
	}
}

func TestWhatWasToldNeverKeepsARecordFromBeingStored(t *testing.T) {
	for troubles, want := range map[int]int{1000: 1000, 4000: 2000} {
		var record state.Record
		for range troubles {
			record.Told = append(record.Told, state.Trouble{Kind: "maximum", Reason: "TooManyReplicas", Namespace: "shop", Policy: rand.Text()})
		}
		encoded, err := record.Encode()
		if err == nil {
			record, err = state.Decode(encoded)
		}
		if err != nil || len(encoded) > 45<<10 || len(record.Told) != want {
			t.Errorf("%d troubles became %d in %d bytes: %v", troubles, len(record.Told), len(encoded), err)
		}
	}
}
