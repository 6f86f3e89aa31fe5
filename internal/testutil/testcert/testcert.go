// Package testcert makes certificates for tests.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Pair is a certificate and its key, each as a PEM file.
type Pair struct {
	Cert, Key string

	parsed *x509.Certificate
	signer *ecdsa.PrivateKey
}

// NewCA returns an authority that nothing trusts yet.
func NewCA(t testing.TB) Pair {
	t.Helper()
	return Pair{}.sign(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// Issue returns a pair for a server or a client, valid for 127.0.0.1 and the names.
func (ca Pair) Issue(t testing.TB, names ...string) Pair {
	t.Helper()
	return ca.sign(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, DNSNames: names, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

func (ca Pair) sign(t testing.TB, template *x509.Certificate) Pair {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(err)
	if ca.signer == nil {
		ca.parsed, ca.signer = template, key
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().Add(time.Hour)
	certBytes, err := x509.CreateCertificate(rand.Reader, template, ca.parsed, key.Public(), ca.signer)
	must(err)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	must(err)

	dir := t.TempDir()
	pair := Pair{Cert: filepath.Join(dir, "cert.pem"), Key: filepath.Join(dir, "key.pem"), signer: key}
	pair.parsed, err = x509.ParseCertificate(certBytes)
	must(err)
	must(os.WriteFile(pair.Cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certBytes}), 0o600))
	must(os.WriteFile(pair.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes}), 0o600))
	return pair
}
