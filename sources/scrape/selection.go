package scrape

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"hpad/internal/metric/promql"
	"hpad/internal/tree"
)

// A selection keeps some of the page's other names, to suggest one if the wanted name is missing.
const (
	maxOtherNames    = 2000
	longestOtherName = 100
)

// selection is the wanted series of one page.
type selection struct {
	name     string
	matchers promql.Matchers

	// samples has one sample for each series. Its timestamp is 0 if the page gives none.
	samples model.Vector
	index   map[model.Fingerprint]int
	// Labels take most of the memory, so only the samples that a doubt may name keep theirs: the oldest, and the first
	// that is negative or not finite. All other samples share bare, which has only the name.
	bare       model.Metric
	oldest     model.Time
	hasInvalid bool

	// parent is the name without the suffix that a histogram or summary adds, if it has one.
	parent              string
	ownType, parentType model.MetricType

	hasName    bool
	otherNames map[string]bool
}

func newSelection(name string, matchers promql.Matchers) *selection {
	s := &selection{
		name: name, matchers: matchers, oldest: model.Latest,
		index: map[model.Fingerprint]int{}, otherNames: map[string]bool{},
		bare: model.Metric{model.MetricNameLabel: model.LabelValue(name)},
	}
	for _, suffix := range []string{"_count", "_sum", "_bucket"} {
		if parent, ok := strings.CutSuffix(name, suffix); ok {
			s.parent = parent
		}
	}
	return s
}

// declare records a TYPE line. If there are several, the last one before the first sample wins.
func (s *selection) declare(family, word []byte) {
	var declared *model.MetricType
	switch string(family) {
	case s.name:
		declared = &s.ownType
	case s.parent:
		declared = &s.parentType
	default:
		return
	}
	kind := model.MetricType(bytes.ToLower(word))
	if kind != "untyped" && kind != model.MetricTypeUnknown && (*declared == "" || !s.hasName) {
		*declared = kind
	}
}

// add keeps a sample if it is wanted. If a series appears twice, the first sample wins unless the second has a later timestamp, as in Prometheus.
func (s *selection) add(l *line, isOpenMetrics bool) error {
	if string(l.name) != s.name {
		if !s.hasName && len(s.otherNames) < maxOtherNames && len(l.name) <= longestOtherName && !s.otherNames[string(l.name)] {
			s.otherNames[string(l.name)] = true
		}
		return nil
	}
	s.hasName = true
	labels, err := s.labelsOf(l)
	if err != nil || !s.matchers.Match(withSelectorNames(labels)) {
		return err
	}
	sample := &model.Sample{Metric: s.bare, Value: model.SampleValue(l.value), Timestamp: model.Time(l.timestamp)}
	if isOpenMetrics {
		sample.Timestamp = model.Time(math.Round(l.timestamp * 1000))
	}
	series := labels.Fingerprint()
	switch i, isRepeated := s.index[series]; {
	case !isRepeated:
		s.index[series] = len(s.samples)
		s.samples = append(s.samples, sample)
	case sample.Timestamp > s.samples[i].Timestamp:
		s.samples[i] = sample
	default:
		return nil
	}
	if isInvalid := l.value < 0 || math.IsNaN(l.value) || math.IsInf(l.value, 0); isInvalid && !s.hasInvalid {
		s.hasInvalid = true
		sample.Metric = labels
	}
	if sample.Timestamp != 0 && sample.Timestamp < s.oldest {
		s.oldest = sample.Timestamp
		sample.Metric = labels
	}
	return nil
}

func (s *selection) labelsOf(l *line) (model.Metric, error) {
	labels := s.bare.Clone()
	for _, label := range l.labels {
		name := model.LabelName(unescape(label.name))
		if _, isRepeated := labels[name]; isRepeated {
			return nil, errMalformed
		}
		// Prometheus treats an empty label as absent.
		if len(label.value) > 0 {
			labels[name] = model.LabelValue(unescape(label.value))
		}
	}
	return labels, nil
}

// withSelectorNames also stores a label such as service.name under the name that a selector uses for it, service_name.
func withSelectorNames(labels model.Metric) model.Metric {
	selected := labels
	for name, value := range labels {
		if !model.LegacyValidation.IsValidLabelName(string(name)) {
			if len(selected) == len(labels) {
				selected = labels.Clone()
			}
			plain := promql.Label(string(name))
			selected[plain] = cmp.Or(labels[plain], value)
		}
	}
	return selected
}

// series returns the samples, or says why there are none.
func (s *selection) series() (model.Vector, error) {
	if len(s.samples) > 0 {
		return s.samples, nil
	}
	if s.hasName {
		return nil, fmt.Errorf("no series matches %s", promql.Series(s.name, s.matchers))
	}
	if meant := tree.Nearest(s.name, slices.Sorted(maps.Keys(s.otherNames))); meant != "" {
		return nil, fmt.Errorf("there is no series %s; did you mean %q?", s.name, meant)
	}
	return nil, fmt.Errorf("there is no series %s", s.name)
}

// isCounter reports whether the series count up.
func (s *selection) isCounter() bool {
	if s.ownType != "" {
		return s.ownType == model.MetricTypeCounter
	}
	return s.parentType == model.MetricTypeHistogram || s.parentType == model.MetricTypeSummary || strings.HasSuffix(s.name, "_total")
}
