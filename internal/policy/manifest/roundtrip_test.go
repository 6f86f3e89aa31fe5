package manifest

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"
	"strconv"
	"testing"

	"hpad/internal/quantity"
	"hpad/internal/tree"
)

// filler gives every field a value, and no two numbers or strings the same one, so that a swap shows too.
type filler struct {
	t     *testing.T
	count int
}

func (f *filler) fill(v reflect.Value) {
	f.count++
	switch target := v.Addr().Interface().(type) {
	case *quantity.Quantity:
		*target, _ = quantity.Parse(strconv.Itoa(f.count) + "001m")
		return
	case *json.RawMessage:
		*target = json.RawMessage(`{"camelCase":{"for":["1",{"a.b":null}]},"empty":{},"none":[],"snake_case":"${x}"}`)
		return
	case *[]Metric:
		*target = f.metricOfEachType()
		return
	case tree.Enum:
		v.SetString(target.Values()[f.count%len(target.Values())])
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Tag.Get("json") != "-" {
				f.fill(value)
			}
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		f.fill(v.Index(0))
		f.fill(v.Index(1))
	case reflect.Map:
		entry := reflect.New(v.Type().Elem()).Elem()
		f.fill(entry)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("someKey"), entry)
	case reflect.String:
		v.SetString("text" + strconv.Itoa(f.count))
	case reflect.Float64:
		v.SetFloat(99.3)
	case reflect.Int:
		v.SetInt(int64(f.count))
	case reflect.Bool:
		v.SetBool(true)
	default:
		f.t.Fatalf("cannot fill a %s: add its kind here, to tokensFor and to the decoder", v.Type())
	}
}

// metricOfEachType leaves each metric only the variant that its type names.
func (f *filler) metricOfEachType() (metrics []Metric) {
	for _, kind := range MetricType("").Values() {
		var metric Metric
		for field, value := range reflect.ValueOf(&metric).Elem().Fields() {
			if field.Tag.Get("hcl") != ",variant" || field.Name == kind {
				f.fill(value)
			}
		}
		metric.Type = MetricType(kind)
		metrics = append(metrics, metric)
	}
	return metrics
}

// No valid policy has every field, so this test decodes without validating.
func TestEveryFieldSurvivesEachFormat(t *testing.T) {
	var want HPA
	(&filler{t: t}).fill(reflect.ValueOf(&want).Elem())
	want.APIVersion = APIVersion
	want.Kind = Kind

	for name, write := range map[string]func(io.Writer) error{
		"all.json": func(w io.Writer) error { return WriteJSON(w, want) },
		"all.yaml": func(w io.Writer) error { return WriteYAML(w, want) },
		"all.hcl":  func(w io.Writer) error { return WriteHCL(w, []HPA{want}) },
	} {
		var text bytes.Buffer
		if err := write(&text); err != nil {
			t.Fatal(err)
		}
		file := tree.Read(name, &text)
		if file.Problems != nil {
			t.Fatalf("%v in\n%s", file.Problems, file.Text)
		}
		var r rewriter
		node := file.Documents[0]
		if file.IsHCL {
			labels, body := r.block(node.Fields[0], "", `hpa "NAME"`)
			node = r.fromHCL(labels[0], body)
		}
		var got HPA
		decoder := tree.Decoder{Spell: r.spell, Problems: r.problems}
		decoder.Decode(node, "", &got)
		if decoder.Problems != nil || !reflect.DeepEqual(got, want) {
			gotJSON, _ := json.Marshal(got)
			wantJSON, _ := json.Marshal(want)
			t.Errorf("%s: %v\n got %s\nwant %s\nfrom %s", name, decoder.Problems, gotJSON, wantJSON, file.Text)
		}
	}
}
