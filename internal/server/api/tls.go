package api

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/tree"
)

// TLS is the tls block of the agent's config. Each field names a PEM file.
type TLS struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
	// CACert is the authority that this agent trusts when it calls another agent.
	CACert string `json:"ca_cert"`
}

// IsOn reports whether the agent serves HTTPS.
func (t TLS) IsOn() bool { return t.Cert != "" }

func (t TLS) check(d *tree.Decoder, path string) {
	if (t.Cert == "") != (t.Key == "") {
		d.Errorf(path, "needs both cert and key")
	}
}

// Transport returns the transport for calls to another agent. It trusts the system's roots, ca_cert and this agent's own
// certificate, and reads those files again for each connection.
func (t TLS) Transport() http.RoundTripper {
	return &http.Transport{
		IdleConnTimeout: idleTimeout / 2,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			trusted, err := roots(t.CACert, t.Cert)
			if err != nil {
				return nil, err
			}
			dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: 10 * time.Second}, Config: &tls.Config{RootCAs: trusted}}
			return dialer.DialContext(ctx, network, address)
		},
	}
}

// roots returns the system's certificates and those in the files. It skips empty file names.
func roots(files ...string) (*x509.CertPool, error) {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool() // the files may be enough
	}
	for _, file := range files {
		if file == "" {
			continue
		}
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("cannot read a certificate to trust: %w", err)
		}
		if !pool.AppendCertsFromPEM(content) {
			return nil, fmt.Errorf("%s holds no PEM certificate", file)
		}
	}
	return pool, nil
}

// keyPair is the agent's certificate, read again for each connection.
type keyPair struct {
	files TLS
	log   hclog.Logger

	mu      sync.Mutex
	last    *tls.Certificate
	failing bool
}

// get falls back to the last good pair, because a renewal replaces the two files one after the other.
func (p *keyPair) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(p.files.Cert, p.files.Key)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err == nil:
		p.last = &pair
	case p.last == nil:
		return nil, fmt.Errorf("cannot use tls.cert and tls.key: %w", err)
	case !p.failing:
		p.log.Warn("cannot reload the certificate, so the last one is served", "detail", err)
	}
	p.failing = err != nil
	return p.last, nil
}
