// Package httpguard guards what servers answer: it limits its size, and takes our own credentials out of error replies.
package httpguard

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"strings"

	"hpad/internal/secret"
)

// Limit is the most bytes that a reply may have, after decompression.
type Limit int64

const (
	// Page is for a replica's metrics, of which many are read at once.
	Page Limit = 16 << 20
	// Single is for one job, container or query.
	Single Limit = 32 << 20
	// List is for all that a server has. 10,000 jobs of ten allocations each take 90 MB.
	List Limit = 256 << 20
	// Stream is for a reply that has no end, and is not kept.
	Stream Limit = math.MaxInt64

	// An error's text ends up in log lines and conditions.
	maxErrorSize = 64 << 10
)

// Always gives every request this limit.
func (l Limit) Always(*http.Request) Limit { return l }

// Guard is an [http.RoundTripper].
type Guard struct {
	Next  http.RoundTripper
	Limit func(*http.Request) Limit
	// Secrets are hidden beside those in each request's header.
	Secrets []string
}

// RoundTrip implements [http.RoundTripper].
func (g Guard) RoundTrip(request *http.Request) (*http.Response, error) {
	// A caller that asks for gzip itself also unpacks it itself, past the limit. The transport does both before it.
	// Most single replies are so small that packing them costs both sides more than it saves.
	limit := g.Limit(request)
	sent := *request
	sent.Header = maps.Clone(request.Header)
	if sent.Header.Del("Accept-Encoding"); limit == Single {
		sent.Header.Set("Accept-Encoding", "identity")
	}
	response, err := g.Next.RoundTrip(&sent)
	if err != nil {
		return nil, err
	}
	// A server can pack its reply though it was asked not to.
	if strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip") {
		if err := unpack(response); err != nil {
			return nil, err
		}
	}
	if response.StatusCode < http.StatusMultipleChoices {
		response.Body = limited{http.MaxBytesReader(nil, response.Body, int64(limit))}
		return response, nil
	}

	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxErrorSize))
	// Cut short, it could end in half a secret, which would not be recognized.
	if err != nil || len(body) == maxErrorSize {
		body = fmt.Appendf(nil, "the reply is broken off, or larger than the limit of %d KiB", maxErrorSize>>10)
	}
	// The response has the request as it was sent, with what Next added to it.
	secrets := append(secret.InHeader(response.Request.Header), g.Secrets...)
	text := secret.Hide(string(body), secrets)
	response.Status = secret.Hide(response.Status, secrets)
	response.Body = io.NopCloser(strings.NewReader(text))
	response.ContentLength = int64(len(text))
	return response, nil
}

func unpack(response *http.Response) error {
	plain, err := gzip.NewReader(response.Body)
	if err != nil {
		return errors.Join(err, response.Body.Close())
	}
	response.Header.Del("Content-Encoding")
	response.ContentLength, response.Body = -1, struct {
		io.Reader
		io.Closer
	}{plain, response.Body}
	return nil
}

// limited rewords an error that speaks of a request.
type limited struct{ io.ReadCloser }

func (l limited) Read(p []byte) (int, error) {
	n, err := l.ReadCloser.Read(p)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = fmt.Errorf("the reply is larger than the limit of %d MiB", tooLarge.Limit>>20)
	}
	return n, err
}
