package seeded

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"pgregory.net/rapid"
)

// Damage is a reply with one fault in it.
type Damage struct {
	Reply []byte
	// Path is where the fault is, such as .data.result[0].value, and is empty for a reply that was cut short.
	Path string
	// Fault says what was done there.
	Fault string
}

func (d Damage) String() string { return fmt.Sprintf("%s %s: %.500s", d.Path, d.Fault, d.Reply) }

// DamageJSON cuts a real reply short, removes one of its fields, or replaces one of its values with null or another type.
// It never removes a list's item and never writes another valid value, since no reader could tell those from the truth.
func DamageJSON(t *rapid.T, reply []byte) Damage {
	reply = bytes.TrimSpace(reply)
	if rapid.IntRange(0, 9).Draw(t, "cut") == 9 {
		return Damage{Reply: reply[:rapid.IntRange(0, len(reply)-1).Draw(t, "length")], Fault: "cut short"}
	}
	decoder := json.NewDecoder(bytes.NewReader(reply))
	decoder.UseNumber()
	var root any
	if err := decoder.Decode(&root); err != nil {
		t.Fatalf("the real reply is not JSON: %v", err)
	}
	all := places("", root, func(value any) { root = value }, nil)
	// rapid favours small numbers, and the last field matters as much as the first.
	at := all[rapid.Uint64().Draw(t, "place")*2654435761%uint64(len(all))]
	damage := Damage{Path: at.path, Fault: "removed"}
	if at.remove != nil && rapid.Bool().Draw(t, "remove") {
		at.remove()
	} else {
		other := rapid.SampledFrom(otherTypes(at.value)).Draw(t, "value")
		at.replace(json.RawMessage(other))
		damage.Fault = "replaced with " + other
	}
	var err error
	if damage.Reply, err = json.Marshal(root); err != nil {
		t.Fatal(err)
	}
	return damage
}

// place is one value in a reply. Only a field of an object can be removed.
type place struct {
	path    string
	value   any
	replace func(any)
	remove  func()
}

func places(path string, value any, replace func(any), remove func()) []place {
	all := []place{{path, value, replace, remove}}
	switch parent := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(parent)) {
			all = append(all, places(path+"."+key, parent[key], func(v any) { parent[key] = v }, func() { delete(parent, key) })...)
		}
	case []any:
		for i, item := range parent {
			all = append(all, places(fmt.Sprintf("%s[%d]", path, i), item, func(v any) { parent[i] = v }, nil)...)
		}
	}
	return all
}

// otherTypes has null, and a value of each JSON type but that of value.
func otherTypes(value any) []string {
	const object, list, text, number, truth = `{}`, `[null]`, `"damaged"`, `0`, `false`
	same := ""
	switch value.(type) {
	case map[string]any:
		same = object
	case []any:
		same = list
	case string:
		same = text
	case json.Number:
		same = number
	case bool:
		same = truth
	}
	return slices.DeleteFunc([]string{`null`, object, list, text, number, truth}, func(other string) bool { return other == same })
}
