package demand_test

import (
	"strings"
	"testing"
	"time"

	"hpad/internal/analysis/demand"
)

// withTimes returns a file in which each time has the value 1.
func withTimes(header string, times ...string) string {
	return header + ",v\n" + strings.Join(times, ",1\n") + ",1\n"
}

func TestAYearOfTwoDigitsMayComeFirst(t *testing.T) {
	for _, c := range []struct {
		order demand.DateOrder
		times []string
		want  string
	}{
		{demand.YearFirst, []string{"26/03/12 08:30", "26/03/12 09:30"}, "2026-03-12 08:30"},
		{demand.DayFirst, []string{"26/03/12 08:30", "26/03/12 09:30"}, "2012-03-26 08:30"},
		{demand.YearFirst, []string{"2026-03-12", "2026-03-13"}, "2026-03-12 00:00"},
		{"", []string{"26/03/12 22:00", "26/03/12 23:00", "26/03/13 00:00"}, "2026-03-12 22:00"},
		{"", []string{"26.03.12", "26.03.13", "26.03.14"}, "2026-03-12 00:00"},
		{"", []string{"98-06-10", "98-06-11"}, "1998-06-10 00:00"},
		{"", []string{"13/03/26 22:00", "13/03/26 23:00", "14/03/26 00:00"}, "2026-03-13 22:00"},
		{"", []string{"31.12.25", "01.01.26", "02.01.26"}, "2025-12-31 00:00"},
		{demand.DayFirst, []string{"1203202608", "1203202609"}, "2026-03-12 08:00"},
		{demand.MonthFirst, []string{"1203202608", "1203202609"}, "2026-12-03 08:00"},
		{"", []string{"1203202608", "1203202668"}, "2008-02-16 22:56"},
	} {
		d, _, err := demand.CSV{Zone: time.UTC, DateOrder: c.order}.Read("load.csv", strings.NewReader(withTimes("time", c.times...)))
		if err != nil {
			t.Errorf("%q: %v", c.times, err)
		} else if got := d.Times[0].UTC().Format("2006-01-02 15:04"); got != c.want {
			t.Errorf("%q in the order %q: got %s, want %s", c.times, c.order, got, c.want)
		}
	}
	for _, times := range [][]string{
		{"26/03/12 08:30", "26/03/12 09:30", "26/03/12 10:30"},
		{"26.03.12 08:30", "26.03.12 09:30"},
		{"01/01/26", "01/01/27"},
		{"1203202608", "1203202609"},
	} {
		expectRefusal(t, withTimes("time", times...), demand.CSV{}, "load.csv:2:", "--date-order dmy, mdy or ymd")
	}
	expectRefusal(t, withTimes("time", "1203260830", "1203260900"), demand.CSV{}, `load.csv:2: "1203260830" is not a time`)
}

func TestTheTimeOfDayMayHaveColumnsOfItsOwn(t *testing.T) {
	for _, content := range []string{
		withTimes("date,hour", "2026-03-13,9", "2026-03-13,13"),
		withTimes("Hour of day,weekday,Date", "09,Fri,3/13/2026", "13,Fri,3/13/2026"),
		withTimes("date,hour,minute", "20260313,9,0", "20260313,13,00"),
		withTimes("date,hour", "46094,9.0", "46094,13.0"),
		withTimes("date,hour", "13032026,9", "13032026,13"),
		withTimes("date,slot", "2026-03-13,9 AM", "2026-03-13,1pm"),
		withTimes("date,weekday,time", "2026-03-13,Fri,9:00", "2026-03-13,Fri,13:00"),
		withTimes("Datum,Uhrzeit", "13.03.2026,9.00", "13.03.2026,13.00"),
		withTimes("date,time", "2026-03-13,0900", "2026-03-13,1300"),
	} {
		expect(t, content, content, demand.CSV{}, "03-13T08:00 v=1, 03-13T12:00 v=1")
	}
	expect(t, "an hour that the time has too", withTimes("time,hour", "2026031300,0", "2026031301,1"), demand.CSV{Column: "v"}, "03-12T23:00 v=1, 03-13T00:00 v=1")
	expect(t, "a value named time", "date,time\n2026-03-13,8.30\n2026-03-14,9.15\n", demand.CSV{}, "03-12T23:00 time=8.3, 03-13T23:00 time=9.15")
	expectRefusal(t, withTimes("date,hour", "2026-03-13,23", "2026-03-13,24"), demand.CSV{}, `load.csv:3: "2026-03-13 24:00" is not a time`)
}

func TestAZoneMayBeNamedAwayFromTheTimes(t *testing.T) {
	const want = "03-13T19:00 v=1, 03-13T20:00 v=1"
	for _, content := range []string{
		withTimes("Time (UTC)", "2026-03-13 19:00", "2026-03-13 20:00"),
		withTimes("timestamp_utc", "46094.79166667", "46094.83333333"),
		withTimes("StartUtc", "2026-03-13 19:00", "2026-03-13 21:00+01:00"),
		withTimes("Date [GMT-03:30]", "2026-03-13 15:30", "2026-03-13 16:30"),
		withTimes("time (America/New_York)", "2026-03-13 15:00", "2026-03-13 16:00"),
		withTimes("date,hour (UTC+2)", "2026-03-13,21", "2026-03-13,22"),
		withTimes("Time (CET)", "2026-03-13 20:00", "2026-03-13 21:00"),
		withTimes("CREATED AT", "2026-03-13 20:00", "2026-03-13 21:00"),
		withTimes("# Time zone: Asia/Tokyo\ntime", "2026-03-14 04:00", "2026-03-14 05:00"),
		withTimes("Exported at 09:00 UTC\ntime", "2026-03-13 20:00", "2026-03-13 21:00"),
		"time,v\nUTC,jobs\n2026-03-13 19:00,1\n2026-03-13 20:00,1\n",
		withTimes("time,timezone", "2026-03-13 19:00,UTC", "2026-03-14 05:00,Asia/Tokyo"),
		withTimes("date,time,offset", "2026-03-13,21:00,+0200", "2026-03-13,15:00,-05:00"),
		withTimes("time,zone", "2026-03-13 20:00,us-east-1a", "2026-03-13 21:00,us-east-1a"),
		withTimes("time,tz", "1773428400,60", "1773432000,60"),
	} {
		expect(t, content, content, demand.CSV{}, want)
	}
	expectRefusal(t, withTimes("time,utc_offset", "2026-03-13 19:00,60", "2026-03-13 20:00,60"), demand.CSV{}, `load.csv:2: "60" is not a zone`)
	expectRefusal(t, withTimes("time (Europe/Bonn)", "2026-03-13", "2026-03-14"), demand.CSV{}, "load.csv:1:", "a zone that hpad does not know")
	expectRefusal(t, withTimes("time (PT)", "2026-03-13", "2026-03-14"), demand.CSV{Zone: time.Local}, "load.csv:1:", "--time-zone")
}

func TestSeriesBelowEachOtherAreNamedAsTheCause(t *testing.T) {
	content := withTimes("time,queue", "2026-03-13,mail", "2026-03-13,sms", "2026-03-14,mail", "2026-03-14,sms")
	expectRefusal(t, content, demand.CSV{}, "load.csv:3:", `a row for each "queue" ("mail", "sms")`, "remove the breakdown")
}
