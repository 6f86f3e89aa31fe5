package demand_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"hpad/internal/analysis/demand"
	"hpad/internal/testutil/seeded"
)

// read gives each row as its time in UTC and its values. Times with no zone are those of Berlin, unless the options say otherwise.
func read(content string, options demand.CSV) string {
	if options.Zone == nil {
		options.Zone, _ = time.LoadLocation("Europe/Berlin")
	}
	d, _, err := options.Read("load.csv", strings.NewReader(content))
	if err != nil {
		return err.Error()
	}
	var rows []string
	for i, at := range d.Times {
		row := []string{at.UTC().Format("01-02T15:04")}
		for _, series := range d.Series {
			row = append(row, fmt.Sprintf("%s=%g", series.Name, series.Values[i]))
		}
		rows = append(rows, strings.Join(row, " "))
	}
	return strings.Join(rows, ", ")
}

func TestEveryWayToSaveATableReadsTheSame(t *testing.T) {
	const want = "03-01T13:00 cpu=1200.5, 03-13T13:00 cpu=NaN, 03-14T23:00 cpu=0.25"
	for name, content := range map[string]string{
		"clean":                  "time,cpu\n2026-03-01T13:00:00Z,1200.5\n2026-03-13T13:00:00Z,\n2026-03-14T23:00:00Z,0.25\n",
		"Grafana":                "\ufeff\"Time\",\"cpu\"\r\n2026-03-01 14:00:00,1200.5\r\n2026-03-13 14:00:00,undefined\r\n2026-03-15 00:00:00,0.250",
		"Grafana, raw":           "\"Time\",\"cpu\"\n1772370000000,1200.5\n1773406800000,null\n1773529200000,2.5e-1\n",
		"Grafana, for Excel":     "sep=;\r\n\"Time\";\"cpu\"\r\n1772370000;1200.5\r\n1773406800;NaN\r\n1773529200.000;0.25\r\n",
		"German spreadsheet":     "Last im März;;\n;;\nZeit;cpu;\n01.03.2026 14:00;1.200,5;\n\n13.03.2026 14:00;;\n15.03.2026;0,25;\n;;\n",
		"US spreadsheet":         "Time,cpu\r3/1/26 2:00 PM,\"1,200.50\"\r3/13/26 2:00 pm,#N/A\r3/15/26 12:00 AM,.25\r",
		"day first, in tabs":     "time\tcpu\n01/03/2026 14:00\t1 200,5\n13/03/2026 14:00\t-\n15/03/2026 00:00\t0,25\n",
		"a column for the clock": "Service,web\nExported,2026-04-01 09:00:00\n#,Date,Time,cpu\na,2026-03-01,14:00,1200.5\nb,2026-03-13,14:00,\nc,2026-03-15,0:00,0.25\n",
		"newest first":           "# load\nhost, time, cpu\nc, 14 Mar 2026 23:00 UTC, 250m\nb, 13 Mar 2026 15:00 +0200\na, 1 Mar 2026 14:00, 1200.5\n",
		"time last, with units":  "Exported,2026-04-01\ncpu,note,time\ncores,,CET\n1200.5,ok,2026-03-01 14:00\n,down,2026-03-13 14:00\n0.25,,2026-03-15\n",
	} {
		if got := read(content, demand.CSV{}); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestColumnsAreChosenByName(t *testing.T) {
	const content = "time,host,CPU,queue\n2026-03-01 14:00,a,1,2\n2026-03-01 14:01,a,3,4\n"
	if got := read(content, demand.CSV{Column: "cpu"}); got != "03-01T13:00 CPU=1, 03-01T13:01 CPU=3" {
		t.Errorf("got %s", got)
	}
	if got := read(content, demand.CSV{Column: "memory"}); !strings.Contains(got, `the header has ["time" "host" "CPU" "queue"]`) {
		t.Errorf("got %s", got)
	}
}

func TestBytesAreNotTakenForUnixTimes(t *testing.T) {
	const want = "03-01T13:00 memory=2e+09, 03-01T13:01 memory=3e+09"
	for _, content := range []string{"memory,time\n2000000000,1772370000\n3000000000,1772370060\n", "memory,at\n2000000000,2026-03-01 14:00\n3000000000,2026-03-01 14:01\n"} {
		if got := read(content, demand.CSV{}); got != want {
			t.Errorf("got %s", got)
		}
	}
}

func TestATableThatCouldBeMisreadIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		"":             "load.csv: none of the first 100 rows has a time",
		"cpu\n1\n2\n":  "load.csv: none of the first 100 rows has a time",
		"2026-03-01,1": "load.csv: a simulation needs values at two times",

		"t,v\n01/02/2026 10:00,1\n01/02/2026 11:00,2\n": `load.csv:2: "01/02/2026 10:00" may be in more than one order`,
		"t;v\n2026-03-01;1,234\n2026-03-02;2\n":         `load.csv:2: "1,234" may have a decimal mark or a separator of thousands`,
		"t,v\n2026-03-01,1\n2026-03-02,1,5\n":           `load.csv:3: "5" is in no column`,
		"t,v\n2026-03-01,1\n2026-03-02,1.2 K\n":         `load.csv:3: "1.2 K" is not a number`,
		"t,v\n2026-03-01,1\n2026-03-02,-1\n":            `load.csv:3: "-1" is not a number of 0 or more`,
		"t,v\n2026-03-01,1\n2026-03-02,2\nTotal,3\n":    `load.csv:4: "Total" is not a time`,
		"time,v\nMar 1 14:00,1\n2026-03-02,2\n":         `load.csv:2: "Mar 1 14:00" is not a time`,
		"t,v\n2026-03-01,1\n2026-03-01,2\n":             `load.csv:3: "2026-03-01" is also the time of line 2`,
		"t,v\n2026-03-01,1\n2036-03-01,2\n":             "load.csv: the demand covers 3653 days, and the limit is 366",
		"t,v\n2026-02-30,1\n2026-03-01,2\n2026-03-02,2": `load.csv:2: "2026-02-30" is not a time`,
		strings.Repeat("\n", demand.MaxCSVSize+1):       "load.csv: the file is larger than the limit of 64 MiB",
	} {
		if got := read(content, demand.CSV{}); !strings.HasPrefix(got, want) {
			t.Errorf("%.60q: got %s, want %s", content, got, want)
		}
	}
}

func TestAnyTableIsRefusedOrHasRisingTimes(t *testing.T) {
	cells := rapid.SampledFrom([]string{
		"", "-", "#", "time", "name", "tags", "table", "_time", "_value", "_field", "cpu", "note", `"`, "\xff", "1", "1,234", "1.5", "3 nodes", "14:00", "46094.5",
		"1773428400", "1773428460", "2026031320", "2026-03-13", "2026-03-14", "2026-10-25 02:30", "01/02/2026", "13/02/2026",
	})
	seeded.Check(t, func(t *rapid.T) {
		separator := rapid.SampledFrom([]string{",", ";", "\t"}).Draw(t, "separator")
		var content strings.Builder
		for _, row := range rapid.SliceOfN(rapid.SliceOfN(cells, 1, 4), 1, 5).Draw(t, "rows") {
			content.WriteString(strings.Join(row, separator) + "\n")
		}
		options := demand.CSV{Zone: time.UTC, Metrics: []string{"cpu"}, TimeColumn: rapid.SampledFrom([]string{"", "time", "column 2"}).Draw(t, "time column")}
		d, _, err := options.Read("load.csv", strings.NewReader(content.String()))
		if err == nil && (len(d.Series) == 0 || len(d.Series[0].Values) != len(d.Times) || !slices.IsSortedFunc(d.Times, time.Time.Compare)) {
			t.Fatalf("got %v", d)
		}
	})
}
