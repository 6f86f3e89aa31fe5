package api

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"hpad/internal/secret"
	"hpad/internal/testutil/testcert"
)

func TestEachFailureToGetInComesWithItsFix(t *testing.T) {
	ca, file := testcert.NewCA(t), filepath.Join(t.TempDir(), "token")
	pair, token := ca.Issue(t), secret.Token{Value: "s3cret"}
	must(t, os.WriteFile(file, []byte(token.Value), 0o600))
	secure, plain := listen(t, Access{Token: token.Value, TLS: TLS{Cert: pair.Cert, Key: pair.Key}}), listen(t, Access{TokenFile: file})
	must(t, os.Remove(file))
	for want, client := range map[string]struct {
		address string
		token   secret.Token
		caCert  string
	}{
		"^<nil>$":                           {"https://" + secure, token, ca.Cert},
		"needs its token: set HPAD_TOKEN":   {"https://" + secure, secret.Token{}, pair.Cert},
		"refuses this token":                {"https://me:s3cret@" + secure, secret.Token{Value: "s3cret, once"}, ca.Cert},
		"is not trusted: .*--ca-cert":       {"https://" + secure, token, ""},
		"use the address https://" + secure: {secure, token, ca.Cert},
		"use the address http://" + plain:   {"https://" + plain, token, ""},
		"^the agent lets nobody in":         {plain, token, ""},
		"^cannot read the token file":       {plain, secret.Token{File: file}, ""},
		"holds no PEM certificate":          {"https://" + secure, token, pair.Key},
		"must be host:port":                 {"http://me:s3cret", token, ""},
	} {
		_, err := Client{Address: client.address, Token: client.token, CACert: client.caCert}.Policies(t.Context())
		if got := fmt.Sprint(err); !regexp.MustCompile(want).MatchString(got) || strings.Contains(got, "s3cret") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
