// Package statetest holds the record that each store's sample files must decode to, for each version of the format.
package statetest

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	"hpad/internal/state"
	"hpad/scaler"
)

const history1 = `{"version":1,
"recommendations":[{"count":9,"last":"2026-01-02T03:03:00Z"},{"count":6,"last":"2026-01-02T03:04:00Z"}],
"added":[{"replicas":4,"time":"2026-01-02T03:01:00Z"}],"removed":[{"replicas":1,"time":"2026-01-02T03:02:00Z"}],"scaledToZero":true,
"conditions":{"AbleToScale":{"status":true,"reason":"SucceededRescale","message":"a"},
"ScalingActive":{"status":false,"reason":"ScalingPaused","message":"b"},"ScalingLimited":{"status":true,"reason":"ScaleUpLimit","message":"c"}}}`

// Version1 is the record in each sample of format 1. It has every field of that format.
func Version1() state.Record {
	at := func(minute int) time.Time { return time.Date(2026, 1, 2, 3, minute, 0, 0, time.UTC) }
	record := state.Record{
		Namespace: "shop", Name: "web", Since: at(0),
		Progress: state.Progress{
			Target: state.Target{Kind: "NomadGroup", Namespace: "shop", Name: "shop/web"}, Time: at(4), Count: new(5), LastScale: at(2),
			Intents:  []state.Intent{{Write: scaler.Write{From: 5, To: 6, Time: at(4), Exempt: true}, Version: "41"}},
			Removals: []state.PendingRemoval{{ID: "c0ffee", Started: at(1), Kept: true}},
		},
		Pause:  &state.Pause{Replicas: new(6), Since: at(3), Until: at(59)},
		Events: []state.Event{{Type: "Normal", Reason: "Paused", Message: "paused at 6", Count: 2, First: at(1), Last: at(3)}},
	}
	if err := json.Unmarshal([]byte(history1), &record.History); err != nil {
		panic(err)
	}
	return record
}

// CheckVersion1 fails unless a store holds that record, whole, and nothing else.
func CheckVersion1(got state.Stored) error {
	if want := (state.Stored{Records: []state.Record{Version1()}}); !reflect.DeepEqual(got, want) {
		return fmt.Errorf("got  %+v\nwant %+v", got, want)
	}
	// Both histories were read by the same code, which could have dropped the same field.
	history, err := json.Marshal(got.Records[0].History)
	if string(history) != strings.ReplaceAll(history1, "\n", "") {
		return fmt.Errorf("the history is now %s", history)
	}
	return err
}
