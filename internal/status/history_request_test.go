package status_test

import (
	"testing"
	"time"

	"hpad/internal/status"
)

func TestAStretchStartsAnHourBeforeItsEndByDefault(t *testing.T) {
	now := time.Date(2026, 3, 14, 9, 0, 0, 0, time.UTC)
	for request, want := range map[status.HistoryRequest]string{
		{}:                              "08:00 09:00",
		{Until: "2h"}:                   "06:00 07:00",
		{Until: "2026-03-14T03:30:00Z"}: "02:30 03:30",
		{Since: "5h", Until: "2h"}:      "04:00 07:00",
	} {
		since, until, _, err := request.Resolve(now)
		if got := since.Format("15:04 ") + until.Format("15:04"); got != want || err != nil {
			t.Errorf("%+v: got %s and %v, want %s", request, got, err, want)
		}
	}
}
