package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"hpad/internal/httpguard"
	"hpad/internal/server/owner"
)

// ErrNoAgent means that no agent answered at the address.
var ErrNoAgent = errors.New("no agent answers")

// errBadAddress does not repeat the address, which may hold a password.
var errBadAddress = errors.New("the agent's address must be host:port, or a URL such as https://host:8642")

// call sends the request as JSON, unless it is nil, and returns the body of the answer.
func (c Client) call(ctx context.Context, method, route string, request any) (answer []byte, err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := c.send(ctx, method, route, body, c.withToken)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.Header.Get(ownerHeader) != "" {
		// If this user cannot get the owner token, the first refusal is returned, because it names the users who can.
		retried, err := c.send(ctx, method, route, body, asOwner)
		if err == nil {
			defer retried.Body.Close()
			response = retried
		} else if !errors.Is(err, owner.ErrNoSocket) && !errors.Is(err, errNotOwner) {
			return nil, err
		}
	}
	if c.wantsIssuedToken(response) {
		issued, err := c.withIssuedToken()
		if err != nil {
			return nil, err
		}
		return issued.call(ctx, method, route, request)
	}
	answer, err = io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, c.refused(response, bytes.TrimSpace(answer))
	}
	return answer, err
}

// send makes one request, to which authorize adds the credentials.
func (c Client) send(ctx context.Context, method, route string, body []byte, authorize func(*http.Request) error) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base()+route, bytes.NewReader(body))
	if err != nil {
		return nil, errBadAddress
	}
	if isChange(request) && c.User != "" {
		request.Header.Set(claimHeader, url.QueryEscape(c.User))
	}
	if err := authorize(request); err != nil {
		return nil, err
	}
	client, err := c.httpClient()
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, c.unreachable(errors.Unwrap(err))
	}
	return response, nil
}

// withToken gives a request the token that the user named, if any.
func (c Client) withToken(request *http.Request) error {
	if !c.Token.IsSet() {
		return nil
	}
	token, err := c.Token.Read()
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	return nil
}

func (c Client) httpClient() (*http.Client, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if c.CACert != "" {
		trusted, err := roots(c.CACert)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: trusted}
	}
	client := &http.Client{Transport: httpguard.Guard{Next: transport, Limit: httpguard.List.Always}}
	if c.sendsIssuedToken() {
		// A redirect could take the token to another port, or out of TLS.
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	return client, nil
}

func (c Client) base() string {
	base := strings.TrimSuffix(c.Address, "/")
	if !strings.Contains(base, "://") {
		return "http://" + base
	}
	return base
}

func (c Client) url() (*url.URL, error) {
	address, err := url.Parse(c.base())
	if err != nil {
		return nil, errBadAddress
	}
	return address, nil
}

// shownAddress returns the address for messages, without its scheme or password.
func (c Client) shownAddress() string {
	address, err := c.url()
	if err != nil {
		return "the address"
	}
	return address.Host + address.Path
}

// unreachable adds the fix to a transport's error.
func (c Client) unreachable(err error) error {
	at := c.shownAddress()
	if errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("the agent does not serve TLS: use the address http://%s, or give it a tls block", at)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the certificate of %s is not trusted: name its authority with --ca-cert or HPAD_CA_CERT, and use an address that it is valid for (%w)", at, untrusted.Err)
	}
	return fmt.Errorf("%w at %s: start one with `hpad agent`, or name its address with --address or HPAD_ADDR (%w)", ErrNoAgent, at, err)
}

// refused turns an error status into an error that says how to fix it.
func (c Client) refused(response *http.Response, answer []byte) error {
	issuer := response.Header.Get(issuerHeader)
	switch at, code := c.shownAddress(), response.StatusCode; {
	case code == http.StatusUnauthorized && c.sendsIssuedToken():
		return fmt.Errorf("the agent at %s refuses %s: %.1000s", at, c.Issued.Variable, answer)
	case code == http.StatusUnauthorized && c.Token.IsSet() && issuer != "":
		return fmt.Errorf("the agent at %s refuses this token, from HPAD_TOKEN or the token file: %.1000s", at, answer)
	case code == http.StatusUnauthorized && issuer != "" && issuer == c.Issued.Issuer:
		return fmt.Errorf("the agent at %s needs its token or a %s token: set HPAD_TOKEN or %s, or name a file with --token-file or HPAD_TOKEN_FILE", at, issuer, c.Issued.Variable)
	case code == http.StatusUnauthorized && c.Token.IsSet():
		return fmt.Errorf("the agent at %s refuses this token: put its present one in HPAD_TOKEN, or in the file that --token-file or HPAD_TOKEN_FILE names", at)
	case code == http.StatusUnauthorized:
		return fmt.Errorf("the agent at %s needs its token: set HPAD_TOKEN, or name a file with --token-file or HPAD_TOKEN_FILE", at)
	case code == http.StatusBadRequest && bytes.Contains(answer, []byte("HTTP request to an HTTPS server")):
		return fmt.Errorf("the agent serves TLS: use the address https://%s", at)
	// The agent writes these answers itself, and they already say what to do.
	case len(answer) > 0 && (code == http.StatusBadRequest || code == http.StatusForbidden || code == http.StatusConflict || code == http.StatusServiceUnavailable):
		return fmt.Errorf("%.4000s", answer)
	default:
		return fmt.Errorf("%s answered %s: %.300s", at, response.Status, answer)
	}
}
