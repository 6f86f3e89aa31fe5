package forecast

import (
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"hpad/internal/policy/manifest"
	"hpad/internal/testutil/seeded"
	"hpad/scaler"
)

// monday is four weeks before the Monday after Berlin's clocks go forward.
var monday = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

func specWith(edit func(*manifest.Forecast)) manifest.Forecast {
	spec := manifest.Spec{Forecast: &manifest.Forecast{}}
	if edit != nil {
		edit(spec.Forecast)
	}
	spec.FillDefaults()
	return *spec.Forecast
}

// load is the demand at a time.
type load func(time.Time) float64

// feeder gives a model a value for each step, with 2% of noise.
type feeder struct {
	*Model
	now    time.Time
	load   load
	random *rand.Rand
}

func newFeeder(load load, edit func(*manifest.Forecast)) *feeder {
	return &feeder{New(specWith(edit), time.Second), monday, load, rand.New(rand.NewPCG(1, 2))}
}

func (f *feeder) until(end time.Time) Outlook {
	for ; !f.now.After(end); f.now = f.now.Add(f.Step()) {
		f.Observe(f.now, f.load(f.now)*(1+f.random.NormFloat64()/50))
	}
	return f.Outlook(end)
}

// expect checks the forecast at a time, which is some days and a time of day after Monday began.
func (f *feeder) expect(t *testing.T, days int, timeOfDay time.Duration, least, most float64) Outlook {
	t.Helper()
	outlook := f.until(monday.AddDate(0, 0, days).Add(timeOfDay))
	if outlook.Reason != Active || outlook.Demand < least || outlook.Demand > most {
		t.Errorf("on day %d at %s: got %+v, want from %v to %v", days, timeOfDay, outlook, least, most)
	}
	return outlook
}

// peaks is 10, and 40 whenever isPeak holds.
func peaks(isPeak func(time.Time) bool) load {
	return func(at time.Time) float64 {
		if isPeak(at) {
			return 40
		}
		return 10
	}
}

var mornings = peaks(func(at time.Time) bool { return at.Hour() == 9 })

const justBefore = -5 * time.Minute

func TestAPatternIsExpectedALeadTimeAhead(t *testing.T) {
	for _, c := range []struct {
		name string
		load load
		days int
	}{
		{"the hourly pattern", peaks(func(at time.Time) bool { return at.Minute() < 10 }), 1},
		{"the daily pattern", mornings, 5},
		{"the weekly pattern", peaks(func(at time.Time) bool { return at.Weekday() == time.Monday && at.Hour() == 9 }), 21},
	} {
		f := newFeeder(c.load, nil)
		f.expect(t, c.days, 9*time.Hour-20*time.Minute, 10, 13)
		outlook := f.expect(t, c.days, 9*time.Hour+justBefore, 34, 46)
		if got := f.Explain(outlook); got != "from "+c.name {
			t.Errorf("%s is explained as %q", c.name, got)
		}
		if accuracy := f.Accuracy(); math.Abs(accuracy.Covered-0.95) > 0.05 || accuracy.Error > 0.15 {
			t.Errorf("%s: the accuracy is %+v", c.name, accuracy)
		}
	}
}

func TestAShortCycleIsLearnedInAFewRounds(t *testing.T) {
	f := newFeeder(peaks(func(at time.Time) bool { return at.Second()%20 < 5 }), func(spec *manifest.Forecast) {
		spec.CycleSeconds, spec.LeadSeconds = []int{20}, new(3)
	})
	f.expect(t, 0, 290*time.Second, 10, 16)
	f.expect(t, 0, 297*time.Second, 34, 46)
}

func TestADailyPatternFollowsTheClocksOfItsZone(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	f := newFeeder(peaks(func(at time.Time) bool { return at.In(berlin).Hour() == 9 }), func(spec *manifest.Forecast) { spec.TimeZone = "Europe/Berlin" })
	f.expect(t, 26, 7*time.Hour+justBefore, 10, 13)
	f.expect(t, 26, 8*time.Hour+justBefore, 36, 46)
	f.expect(t, 27, 7*time.Hour+justBefore, 36, 46)
	f.expect(t, 27, 8*time.Hour+30*time.Minute, 10, 14)
}

// during replaces a load for some time.
func during(base load, from time.Time, length time.Duration, value float64) load {
	return func(at time.Time) float64 {
		if !at.Before(from) && at.Before(from.Add(length)) {
			return value
		}
		return base(at)
	}
}

func TestOneFreakSpikeIsNoPattern(t *testing.T) {
	for _, height := range []float64{40, 4000} {
		f := newFeeder(during(mornings, monday.AddDate(0, 0, 8).Add(15*time.Hour), 20*time.Minute, height), nil)
		for _, later := range []struct {
			days  int
			hours int
		}{{8, 17}, {9, 15}, {15, 15}, {22, 15}} {
			f.expect(t, later.days, time.Duration(later.hours)*time.Hour+justBefore, 10, 14)
		}
		f.expect(t, 23, 9*time.Hour+justBefore, 36, 46)
	}
}

func TestAnOutageHidesNoPattern(t *testing.T) {
	for _, value := range []float64{0, math.NaN()} {
		f := newFeeder(during(mornings, monday.AddDate(0, 0, 8).Add(6*time.Hour), 6*time.Hour, value), nil)
		f.expect(t, 8, 18*time.Hour, 10, 14)
		f.expect(t, 9, 9*time.Hour+justBefore, 36, 46)
	}
}

func TestALevelShiftIsFollowed(t *testing.T) {
	for _, factor := range []float64{0.25, 3} {
		f := newFeeder(func(at time.Time) float64 {
			if at.After(monday.AddDate(0, 0, 10)) {
				return factor * mornings(at)
			}
			return mornings(at)
		}, nil)
		f.expect(t, 11, 18*time.Hour, 9*factor, 16*factor)
		f.expect(t, 12, 9*time.Hour+justBefore, 30*factor, 60*factor)
	}
}

func TestAForecastStepsAsideWithItsReason(t *testing.T) {
	holiday := monday.AddDate(0, 0, 4)
	f := newFeeder(during(peaks(func(at time.Time) bool { return at.Hour() >= 9 && at.Hour() < 17 }), holiday, day, 10), nil)
	expect := func(outlook Outlook, reason Reason, words string) {
		t.Helper()
		if outlook.Reason != reason || !strings.Contains(f.Explain(outlook), words) {
			t.Errorf("at %s: got %+v (%s), want %s", f.now, outlook, f.Explain(outlook), reason)
		}
	}
	expect(f.until(monday.Add(time.Hour)), TooLittleHistory, "learned from 55m0s of demand, and needs 2h0m0s")
	expect(f.until(holiday.Add(9*time.Hour)), Active, "the daily pattern")
	expect(f.until(holiday.Add(10*time.Hour+30*time.Minute)), LatelyWrong, "far above the demand")
	expect(f.until(holiday.Add(day+3*time.Hour)), Active, "the recent demand")
	expect(f.Outlook(f.now.Add(5*time.Minute)), NoRecentDemand, "no data")

	f = newFeeder(mornings, func(spec *manifest.Forecast) { spec.Mode = manifest.ObserveMode })
	expect(f.until(holiday), ObserveOnly, "from")
}

func TestNoWorkNeedsNoReplica(t *testing.T) {
	f := newFeeder(func(at time.Time) float64 { return mornings(at) - 10 }, nil)
	if night := f.until(monday.AddDate(0, 0, 6)); night.Replicas(scaler.Metric{}, 10, nil) != 0 {
		t.Errorf("at night: %+v", night)
	}
	if morning := f.until(monday.AddDate(0, 0, 6).Add(9*time.Hour + justBefore)); morning.Replicas(scaler.Metric{}, 10, nil) < 3 {
		t.Errorf("in the morning: %+v", morning)
	}
}

func TestAnyDemandAtAnyTimesGivesASaneForecast(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		model := New(specWith(func(spec *manifest.Forecast) {
			spec.LeadSeconds = new(rapid.IntRange(1, manifest.MaxLeadSeconds).Draw(t, "lead"))
			spec.CycleSeconds = rapid.SliceOfN(rapid.IntRange(10, 604800), 0, 3).Draw(t, "cycles")
			spec.Percentile = new(rapid.Float64Range(50, 99.99).Draw(t, "percentile"))
		}), time.Duration(rapid.IntRange(1, 3600).Draw(t, "period"))*time.Second)
		now, highest := monday, 0.0
		for range rapid.IntRange(1, 30).Draw(t, "stretches") {
			demand := rapid.SampledFrom([]float64{0, 1e-3, 1, 50, 9e15, -1, math.NaN(), math.Inf(1)}).Draw(t, "demand")
			now = now.Add(time.Duration(rapid.SampledFrom([]int{0, 0, 0, 5, -5, 100_000, -1000}).Draw(t, "jump")) * model.Step())
			for range rapid.IntRange(1, 100).Draw(t, "steps") {
				now = now.Add(model.Step())
				model.Observe(now, demand)
				if demand > highest && !math.IsInf(demand, 0) {
					highest = demand
				}
				if outlook := model.Outlook(now); !(outlook.Demand >= 0 && outlook.Demand <= 2.2*highest) {
					t.Fatalf("after at most %v: %+v", highest, outlook)
				}
			}
		}
	})
}

func TestAModelTakesUnder100kB(t *testing.T) {
	const models = 20
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	var feeders []*feeder
	for range models {
		f := newFeeder(mornings, func(spec *manifest.Forecast) { spec.LeadSeconds = new(manifest.MaxLeadSeconds) })
		f.until(monday.Add(3 * time.Hour))
		feeders = append(feeders, f)
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	size := (after.HeapAlloc - before.HeapAlloc) / models
	t.Logf("a model with the longest lead time takes %d bytes", size)
	if size > 100_000 {
		t.Fail()
	}
	runtime.KeepAlive(feeders)
}
