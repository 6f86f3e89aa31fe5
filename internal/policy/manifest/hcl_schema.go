package manifest

import (
	"cmp"
	"encoding"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// hpaSchema is the HCL form of the document, which both the reader and the writer follow. It comes from the struct tags.
//
// By default, a field's key is its JSON name in snake case. A struct is a block, a list of structs is a repeated block,
// and any other value is an attribute. An hcl tag may give another key, or "-" to leave the field out, and one of these options:
//
//	label    The field is a label of its block, as the kind is in `target "NomadGroup" { … }`.
//	inline   The fields of this struct are written directly in the enclosing block.
//	variant  Like inline, but only if the block's first label is the Go name of this field.
//	first    The writer puts this attribute before those that are declared above it.
var hpaSchema = newBlockSchema(reflect.TypeFor[HPA](), "")

// blockSchema describes how HCL writes one struct.
type blockSchema struct {
	goType  reflect.Type
	labels  []fieldSchema
	inlined []fieldSchema
	// fields are the attributes and blocks of the body, in the writer's order.
	fields []fieldSchema
	// keys are the keys of the body, in the order that messages list them.
	keys []string
	// variants has a schema for each valid first label, if that label chooses the fields.
	variants map[string]*blockSchema
}

// fieldSchema describes one field of a struct, or of a struct that is inlined in it.
type fieldSchema struct {
	key, jsonName string
	// parents are the keys of the inlined objects that hold the field, and index is the same path for reflect.
	parents []string
	index   []int
	// block is nil for an attribute.
	block    *blockSchema
	repeated bool
}

func newBlockSchema(t reflect.Type, variant string) *blockSchema {
	b := &blockSchema{goType: t, variants: map[string]*blockSchema{}}
	b.addFields(t, nil, nil, variant)
	for _, other := range b.variants {
		b.labels = other.labels // Every variant has the same labels.
	}
	return b
}

func (b *blockSchema) addFields(t reflect.Type, parents []string, index []int, variant string) {
	var own, inlined []fieldSchema
	var keys []string
	for _, field := range reflect.VisibleFields(t) {
		jsonName, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		key, option, _ := strings.Cut(field.Tag.Get("hcl"), ",")
		f := fieldSchema{key: cmp.Or(key, snakeCase(jsonName)), jsonName: jsonName, parents: parents, index: slices.Concat(index, field.Index)}
		switch {
		case f.key == "" || f.key == "-":
		case option == "label":
			b.labels = append(b.labels, f)
		case option == "inline", option == "variant" && variant == field.Name:
			inlined = append(inlined, f)
		case option == "variant" && variant == "":
			b.variants[field.Name] = newBlockSchema(t, field.Name)
		case option == "variant":
		case option == "first":
			own = slices.Insert(own, 0, f)
			keys = append(keys, f.key)
		default:
			if inner := structOf(field.Type); inner != nil {
				f.block = newBlockSchema(inner, "")
				f.repeated = field.Type.Kind() == reflect.Slice
			}
			own = append(own, f)
			keys = append(keys, f.key)
		}
	}
	b.fields = append(b.fields, own...)
	b.keys = append(keys, b.keys...)
	for _, f := range inlined {
		b.inlined = append(b.inlined, f)
		inner := structOf(t.FieldByIndex(f.index[len(index):]).Type)
		b.addFields(inner, slices.Concat(parents, []string{f.key}), f.index, variant)
	}
}

// structOf returns the struct that t is, points to or lists. It returns nil for any other type, and for a struct that is written as text.
func structOf(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return nil
	}
	return t
}

// needsRewrite reports whether the field has another shape in HCL than in JSON.
func (f fieldSchema) needsRewrite() bool {
	return f.block != nil && (f.repeated || f.block.labels != nil || f.block.bodyNeedsRewrite())
}

func (b *blockSchema) bodyNeedsRewrite() bool {
	return b.inlined != nil || slices.ContainsFunc(b.fields, fieldSchema.needsRewrite)
}

// form shows how the block is written, such as `metric "TYPE" "NAME"`.
func (f fieldSchema) form() string {
	words := []string{f.key}
	for _, label := range f.block.labels {
		words = append(words, `"`+strings.ToUpper(label.key)+`"`)
	}
	return strings.Join(words, " ")
}

// hclKey returns the key that the decoder expects, and that messages use, for a field's JSON name.
// A list keeps its plural name, since the reader gathers its repeated blocks.
func hclKey(jsonName string) string {
	for _, f := range hpaSchema.fields {
		if f.jsonName == jsonName && f.needsRewrite() && !f.repeated {
			return f.key
		}
	}
	return snakeCase(jsonName)
}

var wordStart = regexp.MustCompile(`[A-Z]`)

func snakeCase(name string) string { return strings.ToLower(wordStart.ReplaceAllString(name, "_$0")) }
