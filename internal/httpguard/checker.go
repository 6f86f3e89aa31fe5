package httpguard

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"hpad/internal/text"
)

// Checker is an [http.RoundTripper] in front of a [Guard], for a client that decodes JSON into its own types.
// Such a client reads a missing field as zero and a null as a nil pointer, and repeats an error reply at any length.
type Checker struct {
	Next http.RoundTripper
	// Routes has the replies that are checked. Others are passed on unread.
	Routes []Route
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
	call := request.Method + " " + request.URL.EscapedPath()
	route := slices.IndexFunc(c.Routes, func(r Route) bool { return r.call.MatchString(call) })
	if route < 0 && !isFailure {
		return response, nil
	}

	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if isFailure {
		body = c.clip(body)
		response.Status = text.Clip(response.Status, text.MessageSize)
		response.ContentLength = int64(len(body))
	} else if err == nil {
		err = c.Routes[route].check(body)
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
