package prometheus

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/prometheus/common/model"
)

// result is the data of a query. The decoders of package model are not used on it, since they read what is missing as 0.
type result struct {
	Type   string          `json:"resultType"`
	Result json.RawMessage `json:"result"`
}

// series has one point in a vector, and a list of them in a matrix.
type series struct {
	Metric     labels           `json:"metric"`
	Value      *point           `json:"value"`
	Histogram  *histogramPoint  `json:"histogram"`
	Values     []point          `json:"values"`
	Histograms []histogramPoint `json:"histograms"`
}

// vector gives a scalar as one series without labels.
func (r result) vector() (model.Vector, error) {
	switch r.Type {
	case "scalar":
		var p point
		if err := decodeField("result", r.Result, &p); err != nil {
			return nil, err
		}
		return model.Vector{{Value: p.Value, Timestamp: p.Timestamp}}, nil
	case "matrix", "string":
		return nil, errors.New("the result is not an instant vector or a scalar")
	}
	all, err := r.series("vector")
	if err != nil {
		return nil, err
	}
	vector := make(model.Vector, len(all))
	for i, s := range all {
		switch {
		case s.Histogram != nil:
			vector[i] = &model.Sample{Metric: model.Metric(s.Metric), Histogram: s.Histogram.Histogram, Timestamp: s.Histogram.Timestamp}
		case s.Value != nil:
			vector[i] = &model.Sample{Metric: model.Metric(s.Metric), Value: s.Value.Value, Timestamp: s.Value.Timestamp}
		default:
			return nil, damaged("a series has no value")
		}
	}
	return vector, nil
}

func (r result) matrix() (model.Matrix, error) {
	all, err := r.series("matrix")
	if err != nil {
		return nil, err
	}
	matrix := make(model.Matrix, len(all))
	for i, s := range all {
		if len(s.Values)+len(s.Histograms) == 0 {
			return nil, damaged("a series has no values")
		}
		matrix[i] = &model.SampleStream{Metric: model.Metric(s.Metric)}
		for _, p := range s.Values {
			matrix[i].Values = append(matrix[i].Values, model.SamplePair(p))
		}
		for _, p := range s.Histograms {
			matrix[i].Histograms = append(matrix[i].Histograms, model.SampleHistogramPair(p))
		}
	}
	return matrix, nil
}

func (r result) series(wantedType string) ([]series, error) {
	if r.Type != wantedType {
		return nil, damaged("its result is no " + wantedType)
	}
	var all []series
	if err := decodeField("result", r.Result, &all); err != nil {
		return nil, err
	}
	for _, s := range all {
		if s.Metric == nil {
			return nil, damaged("a series is null or has no labels")
		}
	}
	return all, nil
}

// labels may have any name, as in Prometheus 3. They stay nil for null.
type labels model.LabelSet

func (l *labels) UnmarshalJSON(text []byte) error {
	var byName map[string]*string
	if err := json.Unmarshal(text, &byName); err != nil || byName == nil {
		return err
	}
	*l = make(labels, len(byName))
	for name, value := range byName {
		if value == nil {
			return errors.New("a label is null")
		}
		(*l)[model.LabelName(name)] = model.LabelValue(*value)
	}
	return nil
}

// point is written [1773346800.5, "7"].
type point model.SamplePair

func (p *point) UnmarshalJSON(text []byte) error {
	at, digits, err := decodePair[string](text)
	if err != nil {
		return err
	}
	value, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return fmt.Errorf("the value %.20q is not a number", digits)
	}
	*p = point{Timestamp: at, Value: model.SampleValue(value)}
	return nil
}

// histogramPoint is a native histogram's sample. Only its time is decoded.
type histogramPoint model.SampleHistogramPair

func (p *histogramPoint) UnmarshalJSON(text []byte) error {
	at, _, err := decodePair[struct{}](text)
	*p = histogramPoint{Timestamp: at, Histogram: &model.SampleHistogram{}}
	return err
}

func decodePair[T any](text []byte) (at model.Time, value T, err error) {
	var seconds *float64
	var second *T
	pair := []any{&seconds, &second}
	if json.Unmarshal(text, &pair) != nil || len(pair) != 2 || seconds == nil || second == nil {
		return 0, value, errors.New("a sample is not a time and a value")
	}
	return model.Time(math.Round(*seconds * 1000)), *second, nil
}
