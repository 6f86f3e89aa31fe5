package history

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"pgregory.net/rapid"

	"hpad/internal/quantity"
	"hpad/internal/state"
	"hpad/internal/status"
	"hpad/internal/testutil/seeded"
)

var (
	web      = state.Target{Kind: "Process", Name: "web"}
	midnight = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	cpu      = status.Axis{Name: "cpu", Unit: "percent", Target: 70}
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t rapid.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func open(t *testing.T, dir string, settings Settings) *Store {
	t.Helper()
	store, err := Open(dir, settings)
	must(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

// syncAt is a sync of a policy with a period of a minute, some minutes after midnight.
func syncAt(minute, replicas int, value float64) Entry {
	return Entry{
		Point: status.Point{
			Time: midnight.Add(time.Duration(minute) * time.Minute), Replicas: &replicas, Ready: &replicas, MinReplicas: 1, MaxReplicas: 99,
			Values: []*float64{&value}, Targets: []*float64{&cpu.Target}, Loads: []*float64{new(value * float64(replicas))},
			Decision: []string{fmt.Sprintf("cpu: %v%% against 70%%, × %d", value, replicas)},
		},
		Metrics: []status.Axis{cpu}, PeriodSeconds: 60,
	}
}

func add(t rapid.TB, store *Store, entries ...Entry) {
	t.Helper()
	for _, entry := range entries {
		must(t, store.Add(web, entry))
	}
}

func steady(from, until int) (entries []Entry) {
	for minute := from; minute < until; minute++ {
		entries = append(entries, syncAt(minute, 2, 50))
	}
	return entries
}

func read(t rapid.TB, store *Store, days int, step time.Duration) status.History {
	t.Helper()
	found, err := store.Read(context.Background(), Query{Target: web, Since: midnight, Until: midnight.AddDate(0, 0, days), Step: step})
	must(t, err)
	return found
}

func tidy(t rapid.TB, store *Store, days int) time.Time {
	t.Helper()
	dropped, err := store.Tidy(midnight.AddDate(0, 0, days))
	must(t, err)
	return dropped
}

// minutes writes the times of the points, with a bar for each gap.
func minutes(history status.History) string {
	var words []string
	for _, point := range history.Points {
		if point.AfterGap {
			words = append(words, "|")
		}
		words = append(words, fmt.Sprint(point.Time.Sub(midnight).Minutes()))
	}
	return strings.Join(words, " ")
}

func files(t *testing.T, store *Store) (names []string, size int64) {
	t.Helper()
	must(t, filepath.WalkDir(store.root, func(_ string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() {
			return err
		}
		info, err := file.Info()
		if err == nil {
			names = append(names, file.Name())
			size += info.Size()
		}
		return err
	}))
	return names, size
}

func TestAnotherAgentFindsWhatOneLeftWithoutClosing(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir, Defaults())
	add(t, first, steady(58, 61)...)
	if _, err := Open(dir, Defaults()); err == nil {
		t.Fatal("two agents have one folder")
	}
	must(t, first.folder.Close()) // as the kernel does for a process that is killed

	second := open(t, dir, Defaults())
	add(t, second, syncAt(62, 2, 50), syncAt(70, 4, 50), syncAt(100, 4, 50))
	found := read(t, second, 1, 0)
	equal(t, "the points", minutes(found), "58 59 60 62 | 70 | 100")
	equal(t, "the replica-minutes, without the gaps", math.Round(found.ReplicaHours.Used*60), 8)
	equal(t, "the replica-minutes at the peak", math.Round(found.ReplicaHours.AtPeak*60), 16)
}

func TestHoursAreCompressedThenThinnedThenRemoved(t *testing.T) {
	store := open(t, t.TempDir(), Defaults())
	add(t, store, steady(23*60+30, 24*60+30)...)
	for _, stage := range []struct {
		days, points int
		files        string
	}{
		{1, 60, "2026-03-01T23.jsonl 2026-03-02T00.jsonl"},
		{2, 34, "2026-03-01.jsonl.gz 2026-03-02T00.jsonl.gz"},
		{30, 8, "2026-03-01.jsonl.gz 2026-03-02.jsonl.gz"},
		{31, 4, "2026-03-02.jsonl.gz"},
		{32, 0, ""},
	} {
		tidy(t, store, stage.days)
		names, _ := files(t, store)
		found := read(t, store, 2, 0)
		equal(t, "the files", strings.Join(names, " "), stage.files)
		equal(t, "the points", len(found.Points), stage.points)
		equal(t, "a gap", strings.Contains(minutes(found), "|"), false)
	}
	folders, err := store.folders()
	must(t, err)
	equal(t, "the folders", len(folders), 0)
}

// drawSyncs makes a few hours of syncs around a midnight, with changes of the count, gaps, events and missing values.
func drawSyncs(t *rapid.T) (entries []Entry) {
	minute, replicas := 22*60, 2
	for _, draw := range rapid.SliceOfN(rapid.IntRange(0, 9999), 2, 300).Draw(t, "syncs") {
		minute++
		switch draw % 23 {
		case 1:
			minute += 2 + draw%40
		case 2, 3:
			replicas = 1 + draw%9
		}
		entry := syncAt(minute, replicas, float64(draw))
		switch draw % 29 {
		case 1:
			entry.Values[0], entry.Loads[0] = nil, nil
		case 2:
			entry.Events = []status.PointEvent{{Reason: "Paused"}}
		}
		entries = append(entries, entry)
	}
	return entries
}

func peak(history status.History) (highest float64) {
	for _, point := range history.Points {
		highest = max(highest, high(point.Values[0]))
	}
	return highest
}

func TestThinningKeepsEveryChangeEveryGapAndThePeak(t *testing.T) {
	root := t.TempDir()
	seeded.Check(t, func(t *rapid.T) {
		must(t, os.RemoveAll(filepath.Join(root, formatFolder)))
		store, err := Open(root, Defaults())
		must(t, err)
		defer store.Close()
		add(t, store, drawSyncs(t)...)
		whole := read(t, store, 9, 0)
		coarse := read(t, store, 9, time.Duration(rapid.IntRange(1, 600).Draw(t, "step"))*time.Minute)
		tidy(t, store, 9)
		thinned := read(t, store, 9, 0)

		changes := func(history status.History) (all []string) {
			for i, point := range history.Points[1:] {
				if before := history.Points[i]; point.AfterGap {
					all = append(all, fmt.Sprint("a gap from ", before.Time, " to ", point.Time))
				} else if point.DiffersFrom(before) {
					all = append(all, fmt.Sprint(point.Time, point.Decision))
				}
			}
			return all
		}
		equal(t, "the changes", strings.Join(changes(thinned), "\n"), strings.Join(changes(whole), "\n"))
		equal(t, "the replica-seconds", math.Round(thinned.ReplicaHours.Used*3600), math.Round(whole.ReplicaHours.Used*3600))
		equal(t, "the stored peak", peak(thinned), peak(whole))
		equal(t, "the peak of a reply", peak(coarse), peak(whole))
		equal(t, "the replica-hours of a reply", coarse.ReplicaHours, whole.ReplicaHours)
		for _, point := range whole.Points {
			next := slices.IndexFunc(coarse.Points, func(p status.Point) bool { return !p.Time.Before(point.Time) })
			if point.AfterGap && !coarse.Points[next].AfterGap {
				t.Fatalf("a reply hides the gap before %s", point.Time)
			}
		}
	})
}

func TestThinningKeepsAShortGapAcrossMidnight(t *testing.T) {
	store := open(t, t.TempDir(), Defaults())
	add(t, store, syncAt(1437, 2, 50), syncAt(1438, 2, 50), syncAt(1445, 2, 50), syncAt(1446, 2, 50))
	tidy(t, store, 9)
	found := read(t, store, 2, 0)
	equal(t, "the points", minutes(found), "1437 1438 | 1445 1446")
	equal(t, "the replica-minutes", math.Round(found.ReplicaHours.Used*60), 4)
}

func TestAReplyIsBoundedHoweverOftenTheCountChanged(t *testing.T) {
	store := open(t, t.TempDir(), Defaults())
	for minute := range 2 * 24 * 60 {
		add(t, store, syncAt(minute, 1+minute%7, float64(minute%100)))
	}
	page := read(t, store, 2, 0)
	equal(t, "a page", fmt.Sprint(len(page.Points), page.More), fmt.Sprint(pageSize, true))
	if points := len(read(t, store, 2, day).Points); points > 2*(2*maxChangesPerStep+12) {
		t.Errorf("two steps have %d points", points)
	}
}

func TestValuesStayWithTheirMetricThroughAnEdit(t *testing.T) {
	store := open(t, t.TempDir(), Defaults())
	queue := status.Axis{Name: "queue", Target: 10}
	edited := syncAt(1, 2, 60)
	edited.Metrics = []status.Axis{queue, cpu, queue}
	edited.Values = []*float64{new(7.0), new(60.0), new(8.0)}
	edited.Targets, edited.Loads = edited.Values, edited.Values
	add(t, store, syncAt(0, 2, 50), edited)
	found := read(t, store, 1, 0)
	var values []string
	for _, point := range found.Points {
		for i, value := range point.Values {
			values = append(values, fmt.Sprint(found.Metrics[i].Name, "=", high(value)))
		}
	}
	equal(t, "the values", strings.Join(values, " "), "cpu=50 queue=-Inf queue=-Inf cpu=60 queue=7 queue=8")
}

func TestDamageCostsOnlyWhatItTouchesAndShowsAsAGap(t *testing.T) {
	store := open(t, t.TempDir(), Defaults())
	add(t, store, steady(58, 122)...)
	_, err := store.Tidy(midnight.Add(130 * time.Minute))
	must(t, err)
	segments, err := listSegments(filepath.Join(store.root, folderOf(web)))
	must(t, err)
	edit := func(path string, change func([]byte) []byte) {
		data, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, change(data), fileMode))
	}
	edit(segments[1].closedPath(), func(data []byte) []byte { data[len(data)/2] ^= 1; return data })
	// A power cut leaves half a line, or zeros.
	edit(segments[2].openPath(), func(data []byte) []byte { return append(data[:len(data)-20], 0, 0, 0) })
	add(t, store, syncAt(122, 2, 50))
	equal(t, "the points", minutes(read(t, store, 1, 0)), "58 59 | 120 122")
}

func TestACrashWhileThinningAndAClockSetBackRepeatNoPoint(t *testing.T) {
	store := open(t, t.TempDir(), Defaults())
	add(t, store, syncAt(1, 2, 50), syncAt(2, 3, 50), syncAt(0, 1, 50))
	equal(t, "the points", minutes(read(t, store, 1, 0)), "0 1 2")
	tidy(t, store, 3)
	add(t, store, syncAt(0, 1, 50), syncAt(1, 2, 50), syncAt(2, 3, 50))
	equal(t, "the points beside their hour", minutes(read(t, store, 1, 0)), "0 1 2")
	tidy(t, store, 3)
	equal(t, "the points after the next try", minutes(read(t, store, 1, 0)), "0 1 2")
}

func TestTheOldestPartGoesWhenTheSizeLimitIsReached(t *testing.T) {
	limit, err := quantity.Parse("1Mi")
	must(t, err)
	store := open(t, t.TempDir(), Settings{Retention: model.Duration(maxRetention), MaxSize: limit})
	const days = 300
	var dropped time.Time
	for today := range days {
		add(t, store, syncAt(today*24*60, 2, 50))
		if len(store.tidyNow) > 0 {
			<-store.tidyNow
			if until := tidy(t, store, today); until.After(dropped) {
				dropped = until
			}
		}
	}
	points := read(t, store, days, 0).Points
	equal(t, "the oldest point", points[0].Time.Before(dropped), false)
	equal(t, "the newest point", points[len(points)-1].Time, midnight.AddDate(0, 0, days-1))
	if names, _ := files(t, store); dropped.IsZero() || len(names) < 150 || len(names)*blockSize > 1<<20 {
		t.Errorf("%d files are left, from %s on", len(names), dropped)
	}

	// Without tidying, the limit holds all the same.
	for minute := 0; err == nil; minute++ {
		err = store.Add(web, syncAt(minute, 2, 50))
	}
	if _, size := files(t, store); size > 1<<20 || !strings.Contains(store.Err().Error(), "history.max_size of 1Mi") {
		t.Errorf("%d bytes are stored, and the error is %v", size, store.Err())
	}
}

func TestARemovedFolderIsMadeAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "history")
	store := open(t, dir, Defaults())
	add(t, store, syncAt(0, 2, 50))
	must(t, os.RemoveAll(dir))
	add(t, store, syncAt(1, 2, 50))
	equal(t, "the points", minutes(read(t, store, 1, 0)), "1")
}

func TestATargetTakesItsHistoryToAnAgentWithAnotherFolder(t *testing.T) {
	old := t.TempDir()
	add(t, open(t, old, Defaults()), syncAt(0, 2, 50))
	store := open(t, t.TempDir(), Defaults())
	store.Predecessors = func(state.Target) []string { return []string{t.TempDir(), old} }
	add(t, store, syncAt(1, 2, 50))
	equal(t, "the points", minutes(read(t, store, 1, 0)), "0 1")
}

func TestAnImportWritesNowhereButInASegment(t *testing.T) {
	store := open(t, t.TempDir(), Defaults())
	hour := spanAt(time.Now(), time.Hour).String()
	for _, chunk := range []Chunk{{Folder: "..", Segment: hour}, {Segment: hour}, {Folder: folderOf(web), Segment: "../" + hour}} {
		chunk.Line = []byte("{}")
		if err := store.Import(chunk); err == nil {
			t.Errorf("%+v was taken", chunk)
		}
	}
}

func TestAnExportThatDroppedEntriesNeverSaysThatItIsComplete(t *testing.T) {
	store := open(t, t.TempDir(), Defaults())
	add(t, store, syncAt(0, 2, 50))
	// The export picks at random between the heartbeat and the waiting entries.
	for range 20 {
		err := store.Export(t.Context(), time.Time{}, func(chunk Chunk) error {
			equal(t, "the time up to which it is complete", chunk.Complete, time.Time{})
			if chunk.Closed != nil {
				for range maxWaitingChunks + 1 {
					store.followers.send(Chunk{Line: []byte("{}")})
				}
			}
			return nil
		})
		equal(t, "the error", err, errFollowerBehind)
	}
}

func TestFormat1Opens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata")))
	found := read(t, open(t, dir, Defaults()), 1, 0)
	equal(t, "the points", minutes(found), "0 | 60")
	last := found.Points[1]
	equal(t, "the last point",
		fmt.Sprintln(*last.Replicas, *last.Ready, *last.Current, *last.Wanted, *last.Allowed, *last.ScaledTo, last.MinReplicas, last.MaxReplicas,
			*last.Values[0], *last.Targets[0], *last.Loads[0], last.Decision, last.Events, last.Problems, *last.Pause.Replicas, last.Schedules, last.Deploy, found.Metrics),
		"4 2 2 5 4 4 1 4 175 70 1.75 [wants 5] [{Normal SuccessfulRescale New size: 4}] [TooManyReplicas] 4 [night] a rollout [{cpu percent 70 0.5}]\n")
}
