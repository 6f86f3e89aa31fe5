package httpguard

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"hpad/internal/text"
)

// Route is one call of an API, and the values that its reply must have.
type Route struct {
	call *regexp.Regexp
	root field
}

// field is one value of a reply. The key "*" stands for each item of a list or an object.
type field struct {
	key        string
	isOptional bool
	children   []*field
}

// Require returns the route of the calls that match a regular expression, such as `GET /v1/job/[^/]+`.
//
// No value on a path such as "Tasks.*.Lifecycle?.Hook" may be missing or null, unless its key ends in "?".
// A path may end in several keys, as in "Scaling?.Min,Max". The path "?" allows the whole reply to be null.
func Require(call string, paths ...string) Route {
	route := Route{call: regexp.MustCompile("^" + call + "$")}
	for _, path := range paths {
		if path == "?" {
			route.root.isOptional = true
			continue
		}
		parent := &route.root
		keys := strings.Split(path, ".")
		for _, key := range keys[:len(keys)-1] {
			parent = parent.child(key)
		}
		for key := range strings.SplitSeq(keys[len(keys)-1], ",") {
			parent.child(key)
		}
	}
	return route
}

// child adds the field if it is new.
func (f *field) child(key string) *field {
	key, isOptional := strings.CutSuffix(key, "?")
	if i := slices.IndexFunc(f.children, func(c *field) bool { return c.key == key }); i >= 0 {
		return f.children[i]
	}
	added := &field{key: key, isOptional: isOptional}
	f.children = append(f.children, added)
	return added
}

// check names a value that the reply lacks. It leaves wrong types and broken JSON to the decoder.
func (r Route) check(reply []byte) error {
	if !gjson.ValidBytes(reply) {
		return nil
	}
	switch path, isLacking := r.root.lackingIn(gjson.ParseBytes(reply)); {
	case !isLacking:
		return nil
	case path == "":
		return errors.New("the reply is null")
	default:
		return fmt.Errorf("the reply is incomplete: it has no %s", text.Clip(path[1:], text.MessageSize))
	}
}

// lackingIn returns the path from the value to the first that is missing, such as ".Tasks.0.Name".
func (f *field) lackingIn(value gjson.Result) (path string, isLacking bool) {
	if value.Type == gjson.Null {
		return "", !f.isOptional
	}
	for _, child := range f.children {
		visit := func(key, item gjson.Result) bool {
			if path, isLacking = child.lackingIn(item); isLacking {
				path = "." + key.String() + path
			}
			return !isLacking
		}
		if child.key == "*" {
			value.ForEach(visit)
		} else {
			visit(gjson.Result{Type: gjson.String, Str: child.key}, value.Get(child.key))
		}
		if isLacking {
			return path, true
		}
	}
	return "", false
}
