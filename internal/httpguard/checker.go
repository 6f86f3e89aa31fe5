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

// Checker is an [http.RoundTripper] that wraps a [Guard], for a client library that decodes JSON into its own types.
// Such a library reads a missing field as zero, and quotes an error reply at any length.
// So Checker fails a reply that lacks a required field, and clips error replies.
type Checker struct {
	Next http.RoundTripper
	// Routes lists the calls whose replies are checked. Other successful replies pass through unread.
	Routes []Route
	// MessageField names the field that has the message, if the server sends its errors as JSON.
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
