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

// child returns the field with the key, and adds it first if it is new.
func (f *field) child(key string) *field {
	key, isOptional := strings.CutSuffix(key, "?")
	if i := slices.IndexFunc(f.children, func(c *field) bool { return c.key == key }); i >= 0 {
		return f.children[i]
	}
	added := &field{key: key, isOptional: isOptional}
	f.children = append(f.children, added)
	return added
}

// check returns an error if the reply lacks a required value. It leaves wrong types and broken JSON to the decoder.
func (r Route) check(reply []byte) error {
	if !gjson.ValidBytes(reply) {
		return nil
	}
	switch path, isMissing := r.root.findMissing(gjson.ParseBytes(reply)); {
	case !isMissing:
		return nil
	case path == "":
		return errors.New("the reply is null")
	default:
		return fmt.Errorf("the reply is incomplete: it has no %s", text.Clip(path[1:], text.MessageSize))
	}
}

// findMissing returns the path to the first required value that is missing, such as ".Tasks.0.Name".
func (f *field) findMissing(value gjson.Result) (path string, isMissing bool) {
	if value.Type == gjson.Null {
		return "", !f.isOptional
	}
	for _, child := range f.children {
		visit := func(key, item gjson.Result) bool {
			if path, isMissing = child.findMissing(item); isMissing {
				path = "." + key.String() + path
			}
			return !isMissing
		}
		if child.key == "*" {
			value.ForEach(visit)
		} else {
			visit(gjson.Result{Type: gjson.String, Str: child.key}, value.Get(child.key))
		}
		if isMissing {
			return path, true
		}
	}
	return "", false
}
