package simulate

import (
	"slices"
	"time"

	"hpad/internal/analysis/chart"
	"hpad/internal/text"
)

// curves returns the report's charts. Those that show the same thing for different policies are together, on one scale.
func (r Report) curves(axis chart.Axis) []chart.Curve {
	var subjects []string
	bySubject := map[string][]chart.Curve{}
	add := func(subject string, result Result, c chart.Curve) {
		if bySubject[subject] == nil {
			subjects = append(subjects, subject)
		}
		c.Title = subject + ": " + result.Policy
		bySubject[subject] = append(bySubject[subject], c)
	}
	for _, result := range r.Results {
		for _, m := range result.meters {
			add(m.subject(), result, r.demandCurve(axis, m, result.started))
			if m.queue != nil {
				add("backlog of "+m.name, result, r.backlogCurve(axis, m.queue))
			}
		}
	}
	for _, result := range r.Results {
		add("replicas", result, r.countCurve(axis, result.Counts))
	}
	var all []chart.Curve
	for _, subject := range subjects {
		all = append(all, onOneScale(bySubject[subject])...)
	}
	return all
}

func onOneScale(curves []chart.Curve) []chart.Curve {
	top := 0.0
	for _, c := range curves {
		top = max(top, c.Top)
	}
	for i := range curves {
		curves[i].Top = top
	}
	return curves
}

// subject names the demand: "demand for cpu, in cores", or "demand for cpu (Total CPU), in cores" if its series has another name.
func (m *meter) subject() string {
	subject := "demand for " + m.name
	if m.series.Name != m.name {
		subject += " (" + text.Clip(m.series.Name, 200) + ")"
	}
	if m.unit != "" {
		subject += ", in " + string(m.unit)
	}
	return subject
}

// demandCurve draws a demand against what the started replicas could serve.
func (r Report) demandCurve(axis chart.Axis, m *meter, started []Count) chart.Curve {
	c := axis.NewCurve("")
	c.Format = m.unit.format
	for i, demand := range m.series.Values[:len(r.times)-1] {
		from := r.times[i]
		for len(started) > 1 && started[1].Time.Before(r.times[i+1]) {
			c.DrawAgainst(from, started[1].Time, demand, m.capacity*float64(started[0].Replicas))
			started = started[1:]
			from = started[0].Time
		}
		c.DrawAgainst(from, r.times[i+1], demand, m.capacity*float64(started[0].Replicas))
	}
	return c
}

func (r Report) backlogCurve(axis chart.Axis, q *queue) chart.Curve {
	c := axis.NewCurve("")
	part := r.End.Sub(r.Start) / time.Duration(len(q.peaks))
	for i, peak := range q.peaks {
		// A point in the middle of the part keeps rounding from drawing it into the next column too.
		middle := r.Start.Add(part*time.Duration(i) + part/2)
		c.Draw(middle, middle.Add(time.Nanosecond), peak)
	}
	return c
}

func (r Report) countCurve(axis chart.Axis, counts []Count) chart.Curve {
	c := axis.NewCurve("")
	c.IsCount = true
	until := r.End
	for _, count := range slices.Backward(counts) {
		c.Draw(count.Time, until, float64(count.Replicas))
		until = count.Time
	}
	return c
}
