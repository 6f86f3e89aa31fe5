package demand_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"hpad/internal/analysis/demand"
)

func expect(t *testing.T, name, content string, options demand.CSV, want string) {
	t.Helper()
	if got := read(content, options); got != want {
		t.Errorf("%s:\n got %s\nwant %s", name, got, want)
	}
}

func expectRefusal(t *testing.T, content string, options demand.CSV, want ...string) {
	t.Helper()
	got := read(content, options)
	for _, part := range want {
		if !strings.HasPrefix(got, "load.csv:") || !strings.Contains(got, part) || len(got) > 1000 {
			t.Errorf("%.80q: got %.1100s, want an error with %s", content, got, part)
		}
	}
}

func TestEverySpellingOfATimeReadsTheSame(t *testing.T) {
	for _, pair := range [][2]string{
		{"2026031320", "2026031321"},
		{"202603132000", "202603132100"},
		{"20260313200000", "20260313210000"},
		{"20260313T190000Z", "20260313T200000Z"},
		{"20260313 20:00", "20260313 21:00"},
		{"46094.83333", "46094.875"},
		{"46094,8333333333", "46094,875"},
		{"1773428400", "1773432000.0"},
		{"1773428400000", "1773432000000"},
		{"1773428400000000", "1773432000000000"},
		{"1773428400000000000", "1.773432e+18"},
		{"Mar 13, 2026 @ 20:00:00.000", "Mar 13, 2026 @ 21:00:00.000"},
		{"March 13th 2026, 20:00:00.000", "Friday, March 13, 2026 9:00 PM"},
		{"3/13/2026, 8:00:00\u202fPM", "3/13/26 9:00 pm"},
		{"13-03-2026 20:00", "13-Mar-26 21:00"},
		{"13.3.26 20:00", "13. 03. 2026, 21:00"},
		{"Fri 13/03/2026 20:00", "21:00 13/03/2026"},
		{"2026-03-14 00:30:59.999+05:30", "2026-03-13 20:00:01,5Z"},
		{"2026.03.13 20:00", "2026/3/13 21:00"},
		{"2026-03-13T19:00:00.000000001Z", "2026-03-13t20:00z"},
		{"2026-03-13 19:00:00 +0000 UTC", "2026-03-13 15:00:00-05"},
		{"Fri Mar 13 2026 20:00:00 GMT+0100 (Central European Time)", "2026-03-13 22:00 UTC+2"},
		{"1303202620", "1303202621"},
		{"031320262000", "03132026210000"},
		{"13/Mar/2026:20:00:00 +0100", "[13/Mar/2026:15:00:00 -0500]"},
		{"13.03.2026 20.00", "13.3.2026, 21.00.00"},
		{"2026-03-13 20-00", "2026-03-13_21-00-00"},
		{"13.03.2026 20:00 Uhr", "13.03.2026 21h00"},
		{"3/13/2026 8 PM", "Mar 13, 2026, 9pm"},
		{"Fri Mar 13 20:00:00 CET 2026", "Fri, 13 Mar 2026 20:00:00 GMT"},
	} {
		expect(t, pair[0], fmt.Sprintf("time,cpu\n\"%s\",1\n\"%s\",2\n", pair[0], pair[1]), demand.CSV{}, "03-13T19:00 cpu=1, 03-13T20:00 cpu=2")
	}
	expect(t, "days", "day,cpu\n20260327,1\n20260328,2\n", demand.CSV{}, "03-26T23:00 cpu=1, 03-27T23:00 cpu=2")
}

func TestATimeInDoubtIsRefusedWithTheFlagThatSettlesIt(t *testing.T) {
	const early = "time,cpu\n01/02/2026 10:00,1\n01/02/2026 11:00,2\n"
	expectRefusal(t, early, demand.CSV{}, "load.csv:2:", "--date-order")
	expect(t, "dmy", early, demand.CSV{DateOrder: demand.DayFirst}, "02-01T09:00 cpu=1, 02-01T10:00 cpu=2")
	expect(t, "mdy", early, demand.CSV{DateOrder: demand.MonthFirst}, "01-02T09:00 cpu=1, 01-02T10:00 cpu=2")

	const serial = "when,cpu\n46094.5,1\n46094.75,2\n"
	expectRefusal(t, serial, demand.CSV{}, "--time-column")
	expect(t, "serial days", serial, demand.CSV{TimeColumn: "When"}, "03-13T11:00 cpu=1, 03-13T17:00 cpu=2")
	expectRefusal(t, serial, demand.CSV{TimeColumn: "then"}, `no column is named "then"`)

	const twoUnix = "memory,at\n1500000000,1773428400\n1500004096,1773432000\n"
	expectRefusal(t, twoUnix, demand.CSV{}, "columns 1 and 2", "--time-column")
	expect(t, "two Unix times", twoUnix, demand.CSV{TimeColumn: "at"}, "03-13T19:00 memory=1.5e+09, 03-13T20:00 memory=1.500004096e+09")

	const eastern = "time,cpu\n2026-03-01 10:00 EST,1\n2026-03-01 11:00 EST,2\n"
	expectRefusal(t, eastern, demand.CSV{}, "load.csv:2:", "--time-zone")
	newYork, _ := time.LoadLocation("America/New_York")
	expect(t, "EST", eastern, demand.CSV{Zone: newYork}, "03-01T15:00 cpu=1, 03-01T16:00 cpu=2")

	for _, cell := range []string{"2603122030", "260312203000", "120326", "2026-03", "March 2026", "20:00", "03/12 20:00", "2026031224", "2026.5", "15"} {
		expectRefusal(t, fmt.Sprintf("time,cpu\n%s,1\n%[1]s,2\n", cell), demand.CSV{}, fmt.Sprintf("load.csv:2: %q is not a time", cell), "--time-column")
	}
	expectRefusal(t, "host,t,v\na,2026-03-01,1\na,2026-03-02,1\nTotal,,2\n", demand.CSV{}, "load.csv:4: the row has no time")
	expectRefusal(t, "t,v\n2026-03-01,1\nn/a,2\n2026-03-03,1\n2026-03-04,1\n", demand.CSV{}, `load.csv:3: "n/a" is not a time`)
}

func TestLocalTimesCrossAChangeOfTheClocks(t *testing.T) {
	const autumn = "10-24T23:30 v=1, 10-25T00:00 v=2, 10-25T00:30 v=3, 10-25T01:00 v=4, 10-25T01:30 v=5, 10-25T02:00 v=6"
	for name, rows := range map[string]string{
		"oldest first":   "01:30,1 02:00,2 02:30,3 02:00,4 02:30,5 03:00,6",
		"newest first":   "03:00,6 02:30,5 02:00,4 02:30,3 02:00,2 01:30,1",
		"sorted as text": "01:30,1 02:00,2 02:00,4 02:30,3 02:30,5 03:00,6",
	} {
		content := "time,v" + strings.ReplaceAll(" "+rows, " ", "\n2026-10-25 ")
		expect(t, name, content, demand.CSV{}, autumn)
		expectRefusal(t, content, demand.CSV{Zone: time.UTC}, "is also the time of line", "--time-zone")
	}
	expect(t, "hourly", "time,v\n2026102501,1\n2026102502,2\n2026102502,3\n2026102503,4\n", demand.CSV{},
		"10-24T23:00 v=1, 10-25T00:00 v=2, 10-25T01:00 v=3, 10-25T02:00 v=4")
	expect(t, "spring", "time,v\n2026-03-29 01:58,1\n2026-03-29 01:59,2\n2026-03-29 03:00,3\n", demand.CSV{}, "03-29T00:58 v=1, 03-29T00:59 v=2, 03-29T01:00 v=3")
	expectRefusal(t, "time,v\n2026-03-29 01:30,1\n2026-03-29 02:30,2\n", demand.CSV{}, "load.csv:3:", "skipped", "--time-zone")

	santiago, _ := time.LoadLocation("America/Santiago")
	expect(t, "a day with no midnight", "date,v\n2026-09-05,1\n2026-09-06,2\n", demand.CSV{Zone: santiago}, "09-05T04:00 v=1, 09-06T04:00 v=2")
}

func TestExportsOfOtherToolsReadTheSame(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("Time\tjobs\r\n2026-03-13 20:00:00\t1234\r\n2026-03-13 20:30:00\t\r\n2026-03-13 21:00:00\t7\r\n")
	const rows = "2026-03-13 20:00,1234\n2026-03-13 20:30,\n2026-03-13 21:00,7\n"
	const span = ",,0,2026-03-13T00:00:00Z,2026-03-14T00:00:00Z,"
	for name, content := range map[string]string{
		"a title with bars":          "Jobs | 2026-03-12 | 30m\ntime,jobs\n" + rows,
		"a title with the separator": "Jobs|2026-03-12|30m\nhost|time|jobs\n" + strings.NewReplacer("2026", "a|2026", ",", "|").Replace(rows),
		"a title with times":         "From,2026-03-01\nTo,2026-03-02\n2026-03-14,3\nwhen,jobs\n" + rows,
		"a title about time":         "Time range,last day\n\nwhen,jobs\n" + rows,
		"a title in Windows-1252":    "Auftr\xe4ge\ntime,jobs,Gr\xfcnde\n" + strings.Replace(rows, "1234", "1\xa0234,gr\xf6\xdfer", 1),
		"an empty note":              "time,jobs,note,event\n" + rows,
		"notes with digits":          "time,jobs,event,note\n2026-03-13 20:00,1234,2nd deploy\x00,503\n2026-03-13 20:30,,,\n2026-03-13 21:00,7,3 nodes down; 2026-03-13,\n",
		"notes with quotes":          "time,jobs,event\n2026-03-13 20:00,1234,5\" disk\n2026-03-13 20:30,,\"two\nlines\"\n2026-03-13 21:00,7\n",
		"labels with digits":         "host,time,jobs\n" + strings.ReplaceAll(rows, "2026", "10.0.0.1:9100,2026"),
		"the time of the export":     "exported,when,jobs\n" + strings.ReplaceAll(rows, "2026", "2026-04-01 09:00,2026"),
		"a name for each row":        "name,time,jobs\na,2026-03-13 20:00,1234\nb,2026-03-13 20:30,\nc,2026-03-13 21:00,7\n",
		"joined exports":             "time,jobs\n" + strings.Replace(rows, "\n", "\ntime,jobs\n# part 2\n", 1),
		"pandas":                     ",time,jobs\n0,2026-03-13 20:00,1234\n1,2026-03-13 20:30,\n2,2026-03-13 21:00,7\n",
		"Excel, to its last column":  "time,jobs" + strings.Repeat(",", 16382) + "\n" + rows,
		"Excel, newest first":        "sep=;\nUhrzeit;Datum;jobs;;\n21:00;13.03.2026;7,0;;\n20:30;13.03.2026;;;\n20:00;13.03.2026;1.234,0;;\n",
		"Grafana, for Excel":         utf16,
		"Kibana": `"@timestamp per 30 minutes",jobs,"_id"` + "\n" + `"Mar 13, 2026 @ 21:00:00.000",7,"4xT"` + "\n" +
			`"Mar 13, 2026 @ 20:30:00.000","-","9aZ1"` + "\n" + `"Mar 13, 2026 @ 20:00:00.000","1,234",Q7b` + "\n",
		"InfluxDB 1": "name,tags,time,jobs\nq,,1773428400000000000,1234\nq,,1773430200000000000,\nq,,1773432000000000000,7\n",
		"InfluxDB 2": "#group,false,false,true,true,false,false,true,true,true\r\n" +
			"#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string,string\r\n" +
			"#default,mean,,,,,,,,\r\n,result,table,_start,_stop,_time,_value,_field,_measurement,shard\r\n" +
			span + "2026-03-13T19:00:00Z,1234,jobs,q,1\r\n" + span + "2026-03-13T19:30:00Z,,jobs,q,1\r\n" + span + "2026-03-13T20:00:00Z,7,jobs,q,1\r\n\r\n",
	} {
		expect(t, name, content, demand.CSV{}, "03-13T19:00 jobs=1234, 03-13T19:30 jobs=NaN, 03-13T20:00 jobs=7")
	}
}

func TestInfluxSeriesAreAddedUpByField(t *testing.T) {
	const version2 = ",result,table,_time,_value,_field,_measurement,host\n" +
		",,0,2026-03-13T19:00:00Z,1,cpu,m,a\n,,0,2026-03-13T19:02:00Z,2,cpu,m,a\n" +
		",,1,2026-03-13T19:01:00Z,10,cpu,m,b\n,,1,2026-03-13T19:03:00Z,20,cpu,m,b\n,,1,2026-03-13T19:05:00Z,30,cpu,m,b\n\n" +
		"#default,mean\n,result,table,_time,_value,_field,_measurement,host\n,,2,2026-03-13T19:00:00Z,5,jobs,m,a\n,,2,2026-03-13T19:05:00Z,6,jobs,m,a\n"
	expect(t, "version 2", version2, demand.CSV{},
		"03-13T19:00 cpu=1 jobs=5, 03-13T19:01 cpu=11 jobs=5, 03-13T19:02 cpu=12 jobs=5, 03-13T19:03 cpu=22 jobs=5, 03-13T19:05 cpu=30 jobs=6")
	expect(t, "one field", version2, demand.CSV{Column: "jobs"}, "03-13T19:00 jobs=5, 03-13T19:01 jobs=5, 03-13T19:02 jobs=5, 03-13T19:03 jobs=5, 03-13T19:05 jobs=6")
	expectRefusal(t, version2, demand.CSV{Column: "memory"}, `the file has ["cpu" "jobs"]`)

	const version1 = "name,tags,time,mean\ncpu,host=a,1773428400,1\ncpu,host=a,1773428460,2\nname,tags,time,mean\ncpu,host=b,1773428400,3\ncpu,host=b,1773428460,4\n"
	expect(t, "version 1", version1, demand.CSV{}, "03-13T19:00 mean=4, 03-13T19:01 mean=6")
	expect(t, "two measurements", strings.ReplaceAll(version1, "cpu,host=b", "mem,host=b"), demand.CSV{Column: "mem.mean"}, "03-13T19:00 mem.mean=3, 03-13T19:01 mem.mean=4")
}

func TestNoColumnIsTakenInThePlaceOfAnother(t *testing.T) {
	const units = "time,load,replicas\n2026-03-01,1.2 K,3\n2026-03-02,35%,4\n"
	expectRefusal(t, units, demand.CSV{}, `load.csv:2: "1.2 K" is not a number`)
	expect(t, "the metric has its column", units, demand.CSV{Metrics: []string{"replicas"}}, "02-28T23:00 replicas=3, 03-01T23:00 replicas=4")
	expectRefusal(t, "t,cpu,CPU\n2026-03-01,1,2\n2026-03-02,1,2\n", demand.CSV{Metrics: []string{"cpu"}}, `two columns are named "CPU"`)

	const lost = "time,gr\xf6\xdfe\n2026-03-01,1\n2026-03-02,2\n"
	expectRefusal(t, lost, demand.CSV{Metrics: []string{"cpu", "größe"}}, "load.csv:1:", "save the file as UTF-8")
	expectRefusal(t, lost, demand.CSV{Column: "grüße"}, "load.csv:1:", "save the file as UTF-8")
}

func TestTheDecimalMarkIsSettledOrToldOf(t *testing.T) {
	const commas = "time,v\n2026-03-01,\"1,234\"\n2026-03-02,2\n"
	if _, notes, _ := (demand.CSV{Zone: time.UTC}).Read("", strings.NewReader(commas)); len(notes) != 1 || !strings.Contains(notes[0], "is read as 1234") {
		t.Errorf("got the notes %q", notes)
	}
	expect(t, "comma", commas, demand.CSV{DecimalMark: demand.Comma}, "02-28T23:00 v=1.234, 03-01T23:00 v=2")
	expectRefusal(t, "time,v\n01.03.2026,\"1,234\"\n02.03.2026,2\n", demand.CSV{}, "--decimal-mark")
	const semicolons = "time;v\n2026-03-01;1.234\n2026-03-02;2\n"
	expectRefusal(t, semicolons, demand.CSV{}, "--decimal-mark")
	expect(t, "point", semicolons, demand.CSV{DecimalMark: demand.Point}, "02-28T23:00 v=1.234, 03-01T23:00 v=2")
}

func TestMissingRowsAreAGap(t *testing.T) {
	const minute, hour, day = time.Minute, time.Hour, 24 * time.Hour
	repeat := func(step time.Duration, count int) []time.Duration {
		return slices.Repeat([]time.Duration{step}, count)
	}
	for name, c := range map[string]struct {
		steps []time.Duration
		want  time.Duration
	}{
		"ten days":              {slices.Concat(repeat(hour, 48), repeat(10*day+hour, 1), repeat(hour, 48)), 10 * day},
		"ten days in few rows":  {[]time.Duration{hour, 10*day + hour, hour}, 10 * day},
		"a row between two":     {slices.Concat(repeat(minute, 20), repeat(hour+minute, 2), repeat(minute, 20)), 2 * hour},
		"nights":                {slices.Repeat(append(repeat(hour, 8), 16*hour), 5), 5 * 15 * hour},
		"a missed scrape":       {slices.Concat(repeat(minute, 20), repeat(2*minute, 1), repeat(minute, 20)), 0},
		"hours, then minutes":   {slices.Concat(repeat(hour, 20), repeat(minute, 200)), 0},
		"a row for each change": {[]time.Duration{8 * hour, 5 * minute, 5 * minute, 5 * minute, 10 * hour}, 0},
	} {
		at := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
		rows := []string{"time,v", fmt.Sprint(at.Unix(), ",1")}
		for _, step := range c.steps {
			at = at.Add(step)
			rows = append(rows, fmt.Sprint(at.Unix(), ",1"))
		}
		d, _, err := demand.CSV{Zone: time.UTC}.Read(name, strings.NewReader(strings.Join(rows, "\n")))
		if err != nil {
			t.Error(err)
		} else if got := d.Gaps(); got != c.want {
			t.Errorf("%s: got gaps of %s, want %s", name, got, c.want)
		}
	}
}

func TestAFilePastALimitIsRefusedInFewWords(t *testing.T) {
	const rows = "2026-03-01,1\n2026-03-02,2\n"
	wide := "time" + strings.Repeat(",a name of some length", 999) + "\n"
	expectRefusal(t, "time"+strings.Repeat(",v", 1000)+"\n"+rows, demand.CSV{}, "load.csv:1: the row has 1001 columns, and the limit is 1000")
	expectRefusal(t, wide+strings.Repeat(rows, 2501), demand.CSV{}, "load.csv:5002: the file has more than 5000000 cells")
	expectRefusal(t, wide+rows, demand.CSV{Column: "cpu"}, `no column of values is named "cpu"`)
	expectRefusal(t, "time,v\n"+rows+strings.Repeat(",", 1<<20), demand.CSV{}, "load.csv:4: the row is longer than the limit of 256 KiB")
	expectRefusal(t, "time,v\n"+rows+strings.Repeat("\n", 1<<20)+rows, demand.CSV{}, "empty lines")
	expectRefusal(t, "time,v,note\n"+rows+"2026-03-03,3,\"open\n2026-03-04,4,\n", demand.CSV{}, "load.csv:4: the row has a quote that is not closed")
	expectRefusal(t, "\x1f\x8b\x08\x00", demand.CSV{}, "not text")
}
