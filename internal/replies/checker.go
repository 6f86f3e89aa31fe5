package replies

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"hpad/internal/text"
)

// Checker is an [http.RoundTripper] in front of a [Guard], for a client that decodes JSON into its own types.
// Such a client reads a missing field as zero and a null as a nil pointer, and repeats an error reply at any length.
type Checker struct {
	Next http.RoundTripper
	// Required returns nil for a reply that is passed on unread.
	Required func(*http.Request) Fields
	// MessageField has the text of an error reply, if the server sends those as JSON.
	MessageField string
}

// RoundTrip implements [http.RoundTripper]. A reply that lacks a field fails as it is read, like one that is cut short.
func (c Checker) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.Next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	isFailure := response.StatusCode >= http.StatusMultipleChoices
	fields := c.Required(request)
	if fields == nil && !isFailure {
		return response, nil
	}

	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if isFailure {
		body = c.clip(body)
		response.Status = text.Clip(response.Status, text.MessageSize)
		response.ContentLength = int64(len(body))
	} else if err == nil {
		err = fields.Check(body)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	if err != nil {
		response.Body = io.NopCloser(failingReader{err})
	}
	return response, nil
}

func (c Checker) clip(failure []byte) []byte {
	if len(failure) <= text.MessageSize {
		return failure
	}
	if message := gjson.GetBytes(failure, c.MessageField); message.Exists() {
		clipped, _ := json.Marshal(map[string]string{c.MessageField: text.Clip(message.String(), text.MessageSize)}) // strings always encode
		return clipped
	}
	return []byte(text.Clip(string(failure), text.MessageSize))
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }

// Fields are the values that a JSON reply must have, by their keys.
type Fields map[string]Fields

// Require takes paths such as "Tasks.*.Lifecycle?.Hook". No value on a path may be missing or null, unless its key ends in "?".
// A "*" stands for each item of a list or an object. A path that starts with "?" allows the whole reply to be null.
func Require(paths ...string) Fields {
	root := Fields{}
	for _, path := range paths {
		fields := root
		if !strings.HasPrefix(path, "?") {
			path = "." + path
		}
		for key := range strings.SplitSeq(path, ".") {
			if fields[key] == nil {
				fields[key] = Fields{}
			}
			fields = fields[key]
		}
	}
	return root
}

// Check names a value that the reply lacks. It leaves wrong types and broken JSON to the decoder.
func (f Fields) Check(reply []byte) error {
	if !gjson.ValidBytes(reply) {
		return nil
	}
	whole := gjson.ParseBytes(reply)
	if whole.Type == gjson.Null && f["?"] == nil {
		return errors.New("the reply is null")
	}
	for _, fields := range f {
		if lacking := fields.lackingIn(whole); whole.Type != gjson.Null && lacking != "" {
			return fmt.Errorf("the reply is incomplete: it has no %s", text.Clip(lacking[1:], 200))
		}
	}
	return nil
}

// lackingIn returns the path of a missing value, such as ".Tasks.0.Name", and "" if there is none.
// It goes through the parent's text once, in its order, so the same reply always gives the same path.
func (f Fields) lackingIn(parent gjson.Result) (lacking string) {
	if len(f) == 0 {
		return ""
	}
	present := make(map[string]bool, len(f))
	parent.ForEach(func(key, value gjson.Result) bool {
		name := key.String()
		for _, pattern := range []string{name, name + "?", "*"} {
			fields, isWanted := f[pattern]
			switch {
			case !isWanted:
			case value.Type != gjson.Null:
				present[pattern] = true
				if below := fields.lackingIn(value); below != "" {
					lacking = "." + name + below
				}
			case !strings.HasSuffix(pattern, "?"):
				lacking = "." + name
			}
		}
		return lacking == ""
	})
	for _, key := range slices.Sorted(maps.Keys(f)) {
		if lacking == "" && !present[key] && key != "*" && !strings.HasSuffix(key, "?") {
			lacking = "." + key
		}
	}
	return lacking
}
