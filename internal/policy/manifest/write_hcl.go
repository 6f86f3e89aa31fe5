package manifest

import (
	"encoding/json"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"hpad/internal/quantity"
	"hpad/scaler"
)

// WriteHCL writes policies in the form that readHCL reads.
func WriteHCL(w io.Writer, hpas []HPA) error {
	file := hclwrite.NewEmptyFile()
	for i, hpa := range hpas {
		if i > 0 {
			file.Body().AppendNewline()
		}
		writeBlock(file.Body(), "hpa", hpaSchema, reflect.ValueOf(hpa))
	}
	_, err := w.Write(hclwrite.Format(file.Bytes()))
	return err
}

// writeBlock writes the fields of a struct that are set: first the attributes, then the blocks.
func writeBlock(parent *hclwrite.Body, key string, schema *blockSchema, value reflect.Value) {
	if len(schema.variants) > 0 {
		schema = schema.variants[value.FieldByIndex(schema.labels[0].index).String()]
	}
	var labels []string
	for _, label := range schema.labels {
		labels = append(labels, value.FieldByIndex(label.index).String())
	}
	body := parent.AppendNewBlock(key, labels).Body()
	for _, f := range schema.fields {
		if attribute := value.FieldByIndex(f.index); f.block == nil && isSet(attribute) {
			body.SetAttributeRaw(f.key, tokensFor(attribute))
		}
	}
	if metric, ok := reflect.TypeAssert[Metric](value); ok {
		omitImpliedTargetType(body, metric)
	}
	for _, f := range schema.fields {
		for _, block := range f.blocksIn(value) {
			if schema == hpaSchema {
				body.AppendNewline()
			}
			writeBlock(body, f.key, f.block, block)
		}
	}
}

// blocksIn returns the structs that the field holds in parent. An attribute holds none.
func (f fieldSchema) blocksIn(parent reflect.Value) (blocks []reflect.Value) {
	switch value := parent.FieldByIndex(f.index); {
	case f.repeated:
		for _, item := range value.Seq2() {
			blocks = append(blocks, reflect.Indirect(item))
		}
	case f.block != nil && isSet(value):
		blocks = append(blocks, reflect.Indirect(value))
	}
	return blocks
}

func isSet(value reflect.Value) bool {
	switch value.Kind() {
	case reflect.Pointer:
		return !value.IsNil()
	case reflect.String, reflect.Slice, reflect.Map:
		return value.Len() > 0
	}
	return true
}

// omitImpliedTargetType removes a type that the reader infers, such as Utilization beside average_utilization.
func omitImpliedTargetType(body *hclwrite.Body, metric Metric) {
	_, target := metric.nameAndTarget()
	implied := metric.Type.impliedTargetType(func(tag string) bool { return body.GetAttribute(hclKey(tag)) != nil })
	if implied == scaler.TargetType(target.Type) {
		body.RemoveAttribute("type")
	}
}

func tokensFor(value reflect.Value) hclwrite.Tokens {
	switch typed := value.Interface().(type) {
	case nil:
		return hclwrite.TokensForIdentifier("null")
	case quantity.Quantity:
		if whole, err := strconv.Atoi(typed.String()); err == nil {
			return tokensFor(reflect.ValueOf(whole))
		}
		return tokensFor(reflect.ValueOf(typed.String()))
	case json.RawMessage:
		var object map[string]any
		_ = json.Unmarshal(typed, &object) // The decoder made this JSON from an object.
		return tokensFor(reflect.ValueOf(object))
	}
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		return tokensFor(value.Elem())
	case reflect.Bool:
		return hclwrite.TokensForValue(cty.BoolVal(value.Bool()))
	case reflect.Float64:
		return hclwrite.TokensForValue(cty.NumberFloatVal(value.Float()))
	case reflect.Int:
		return hclwrite.TokensForValue(cty.NumberIntVal(value.Int()))
	case reflect.Slice:
		var items []hclwrite.Tokens
		for _, item := range value.Seq2() {
			items = append(items, tokensFor(item))
		}
		return hclwrite.TokensForTuple(items)
	case reflect.Map:
		return tokensForMap(value)
	}
	return hclwrite.TokensForValue(cty.StringVal(value.String()))
}

// tokensForMap quotes every key, since HCL reads a bare "for" at the start of an object as a loop.
func tokensForMap(value reflect.Value) hclwrite.Tokens {
	keys := value.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	var entries []hclwrite.ObjectAttrTokens
	for _, key := range keys {
		entries = append(entries, hclwrite.ObjectAttrTokens{Name: tokensFor(key), Value: tokensFor(value.MapIndex(key))})
	}
	return hclwrite.TokensForObject(entries)
}
