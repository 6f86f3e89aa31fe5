package notify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"hpad/internal/httpguard"
	"hpad/internal/secret"
	"hpad/internal/text"
)

const (
	postTimeout = 10 * time.Second
	// maxReplySize is how much of a refusal is shown.
	maxReplySize = 300
)

// endpoint is where a receiver's messages go just now. All of it is secret, even the host.
type endpoint struct {
	url     *url.URL
	token   string
	headers map[string]string
	format  Format
}

// endpoint reads the receiver's files, so a new URL or token needs no restart.
func (c *Config) endpoint() (endpoint, error) {
	address, err := c.url().ReadAs("URL")
	if err != nil {
		return endpoint{}, err
	}
	e := endpoint{headers: c.Headers}
	if e.url, err = parseURL(address); err != nil {
		return endpoint{}, fmt.Errorf("the content of %s %w", c.URLFile, err)
	}
	e.format = cmp.Or(c.Format, formatOf(e.url))
	if c.token().IsSet() {
		e.token, err = c.token().Read()
	}
	return e, err
}

// parseURL drops the parser's error, which quotes the URL.
func parseURL(address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, errors.New("must be a URL that starts with https:// or http://")
	}
	return u, nil
}

// post delivers a message. Its errors have no part of the URL.
func (e endpoint) post(ctx context.Context, transport http.RoundTripper, m message) error {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	request, err := e.request(ctx, m)
	if err != nil {
		return err
	}
	// An http.Client would follow redirects, which hand the URL and the headers to another server, and would quote the URL in its errors.
	response, err := httpguard.Guard{Next: transport, Limit: httpguard.Page.Always, Secrets: e.secrets()}.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it does not answer within %s", postTimeout)
	} else if err != nil {
		return errors.New("it cannot be reached: " + e.hide(err.Error()))
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusOK && response.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	reply, _ := io.ReadAll(response.Body) // the guard has already read it into memory
	return &refusal{
		code:       response.StatusCode,
		reply:      text.Clip(strings.Join(strings.Fields(e.hide(string(reply))), " "), maxReplySize),
		retryAfter: retryAfter(response.Header.Get("Retry-After")),
	}
}

func (e endpoint) request(ctx context.Context, m message) (*http.Request, error) {
	content := services[e.format].render(m)
	address := *e.url
	if content.query != "" {
		address.RawQuery = strings.TrimPrefix(address.RawQuery+"&"+content.query, "&")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(content.body))
	if err != nil {
		return nil, errors.New("its URL is not valid")
	}
	request.Header = content.header
	request.Header.Set("User-Agent", "hpad")
	if user := e.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	if e.token != "" {
		request.Header.Set("Authorization", "Bearer "+e.token)
	}
	for name, value := range e.headers {
		request.Header.Set(name, value)
	}
	return request, nil
}

// secrets lists the URL's parts in each form that a server or the resolver may repeat them in.
func (e endpoint) secrets() []string {
	whole := []string{e.url.String(), e.url.Host, e.url.Hostname(), e.token}
	return slices.Concat(whole, secret.InURL(e.url), strings.Split(e.url.Path, "/"), strings.Split(e.url.EscapedPath(), "/"))
}

func (e endpoint) hide(s string) string {
	// Hide leaves short secrets alone, but the path is often all that protects a webhook.
	if len(e.url.Path) > len("/") {
		s = strings.ReplaceAll(s, e.url.EscapedPath(), "/"+secret.Mask)
	}
	return secret.Hide(s, e.secrets())
}

// refusal is a reply that is not a success.
type refusal struct {
	code  int
	reply string
	// retryAfter is zero unless the server has asked for a wait.
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	answer := strings.TrimSpace(fmt.Sprintf("it answers %d %s", r.code, http.StatusText(r.code)))
	switch {
	// The body of a redirect names the new URL, which is as secret as the old one.
	case r.code < http.StatusBadRequest:
		return answer + ", and hpad follows no redirect: give it the final URL"
	case r.reply == "":
		return answer
	}
	return answer + ": " + r.reply
}

func (r *refusal) isTooLarge() bool { return r.code == http.StatusRequestEntityTooLarge }

func (r *refusal) isTemporary() bool {
	return r.code >= http.StatusInternalServerError || r.code == http.StatusTooManyRequests || r.code == http.StatusRequestTimeout
}

// retryAfter reads a Retry-After header, which has seconds or a date. It returns zero for anything else.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, longestRetryAfter.Seconds()) * float64(time.Second))
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(time.Until(date), 0), longestRetryAfter)
	}
	return 0
}
