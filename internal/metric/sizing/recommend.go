package sizing

import (
	"maps"
	"math"
	"slices"
	"time"

	"hpad/internal/policy/manifest"
	"hpad/scaler"
)

const (
	cpuQuantile = 0.95
	cpuMargin   = 1.15
	// The margin for memory is larger, because too little CPU slows a replica, whereas too little memory kills it.
	memoryMargin = 1.25
	// CPU is rounded up to a multiple of cpuStep. Nomad refuses less than 10 MiB, and Docker less than 6.
	cpuStep   = 10
	minMemory = 16
	// enoughData covers each hour of the day once.
	enoughData = day

	mebibyte = 1 << 20
)

// Subject is the input of [Recommend].
type Subject struct {
	Key     manifest.Key
	Kind    string
	Metrics []scaler.Metric
	History History
	// Requests are the current requests, by container. They are unknown while no replica runs.
	Requests map[string]scaler.Resources
	// MHz has the CPU requests where the backend reserves CPU in MHz. It is 0 for a container that has whole cores.
	MHz map[string]int
	Declared
}

// Declared is what a service's file says about resources, apart from the requested amounts.
type Declared struct {
	// Labelled lists the resources whose request comes from a label, which overrules a reservation.
	Labelled []scaler.Resource
	Limits   scaler.Resources
}

// Recommendation is what one policy's workload should request.
type Recommendation struct {
	Namespace  string      `json:"namespace"`
	Name       string      `json:"name"`
	Containers []Container `json:"containers"`
	// Notes say why data is missing, or that it is too little.
	Notes    []string  `json:"notes,omitempty"`
	Warnings []Warning `json:"warnings,omitempty"`
	Snippet  string    `json:"snippet,omitempty"`
}

// Container is a task, a service or a process. A resource that was never measured is nil.
type Container struct {
	Name         string    `json:"name"`
	CPU          *Advice   `json:"cpu,omitempty"`
	Memory       *Advice   `json:"memory,omitempty"`
	LastMeasured time.Time `json:"lastMeasured"`
}

// Advice is the recommended request for one resource of one container.
type Advice struct {
	Unit    Unit     `json:"unit"`
	Request *float64 `json:"request,omitempty"`
	// Used is the high percentile of CPU, or the peak of memory.
	Used        float64 `json:"used"`
	Recommended float64 `json:"recommended"`
	// MeasuredSeconds and Samples count all measurements, however much they have decayed.
	MeasuredSeconds int64 `json:"measuredSeconds"`
	Samples         int64 `json:"samples"`
	EnoughData      bool  `json:"enoughData"`
}

// Unit is what the amounts of an Advice are in.
type Unit string

// CPU is in the unit that the workload requests it in.
const (
	millicores Unit = "m"
	megahertz  Unit = "MHz"
	cores      Unit = "cores"
	mebibytes  Unit = "MiB"
)

var resources = []scaler.Resource{scaler.CPU, scaler.Memory}

// Recommend works out the requests. It leaves out any resource that was never measured.
func Recommend(s Subject) Recommendation {
	r := Recommendation{Namespace: s.Key.Namespace, Name: s.Key.Name, Containers: []Container{}}
	for _, name := range slices.Sorted(maps.Keys(s.History)) {
		r.Containers = append(r.Containers, Container{name, s.cpuAdvice(name), s.memoryAdvice(name), s.History[name].Last})
	}
	r.Notes = s.notes(r.Containers)
	r.Warnings = s.warnings(r.Containers)
	r.Snippet = s.snippet(r.Containers)
	return r
}

func (s Subject) cpuAdvice(container string) *Advice {
	history := s.History[container].CPU
	if len(history.Weights) == 0 {
		return nil
	}
	used := history.quantile(cpuQuantile)
	a := history.advice(millicores, math.Round(used), math.Ceil(used*cpuMargin/cpuStep)*cpuStep)
	request, requested := s.Requests[container][scaler.CPU]
	mhz, inMHz := s.MHz[container]
	switch {
	case history.CoreMHz == 0:
		if requested {
			a.Request = new(float64(request))
		}
	case inMHz && mhz == 0:
		// Nomad refuses a task that has both cores and MHz.
		used /= history.CoreMHz
		a.Unit = cores
		a.Request = new(float64(request) / 1000)
		a.Used = math.Round(used*100) / 100
		a.Recommended = math.Ceil(used * cpuMargin)
	default:
		a.Unit = megahertz
		if inMHz {
			a.Request = new(float64(mhz))
		}
	}
	return a
}

func (s Subject) memoryAdvice(container string) *Advice {
	history := s.History[container].Memory
	if len(history.Peaks) == 0 {
		return nil
	}
	peak := float64(slices.Max(history.Peaks)) / mebibyte
	a := history.advice(mebibytes, math.Ceil(peak), max(math.Ceil(peak*memoryMargin), minMemory))
	if request, requested := s.Requests[container][scaler.Memory]; requested {
		a.Request = new(math.Round(float64(request)/10/mebibyte) / 100)
	}
	return a
}

func (e coverage) advice(unit Unit, used, recommended float64) *Advice {
	return &Advice{
		Unit: unit, Used: used, Recommended: recommended,
		MeasuredSeconds: int64(math.Round(e.Seconds)), Samples: e.Samples, EnoughData: e.Seconds >= enoughData.Seconds(),
	}
}

// Of returns the advice on one resource, if there is any.
func (c Container) Of(resource scaler.Resource) *Advice {
	if resource == scaler.CPU {
		return c.CPU
	}
	return c.Memory
}
