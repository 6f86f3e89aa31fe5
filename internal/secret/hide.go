package secret

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	// Mask is shown in place of a secret.
	Mask = "[hidden]"
	// Shorter values stay visible, since hiding every 1, true and 8080 would leave nothing of a message.
	minSecretSize = 6
)

// Hide masks the secrets in a text that someone else wrote: line by line, and also where they are escaped.
func Hide(text string, secrets []string) string {
	var forms []string
	for line := range strings.Lines(strings.Join(secrets, "\n")) {
		if line = strings.TrimSpace(line); len(line) >= minSecretSize {
			asJSON, _ := json.Marshal(line) // a string cannot fail
			asGo := strconv.Quote(line)
			forms = append(forms, line, string(asJSON[1:len(asJSON)-1]), asGo[1:len(asGo)-1], url.QueryEscape(line), html.EscapeString(line))
		}
	}
	// The longest form goes first, since one secret may begin with another.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, Mask)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// InURL returns what may be secret in a configured URL: its user, password and query.
func InURL(u *url.URL) []string {
	password, _ := u.User.Password()
	return slices.Concat(append(slices.Collect(maps.Values(u.Query())), []string{u.User.Username(), password, u.RawQuery})...)
}

// InHeader returns the values of a request's header that may be secret, which is all but a few that are known to be harmless.
func InHeader(header http.Header) (secrets []string) {
	for name, values := range header {
		if slices.Contains([]string{"Accept", "Content-Type", "User-Agent"}, name) {
			continue
		}
		for _, value := range values {
			_, credential, _ := strings.Cut(value, " ")
			secrets = append(secrets, value, credential)
			if basic, err := base64.StdEncoding.DecodeString(credential); err == nil {
				secrets = append(secrets, strings.SplitN(string(basic), ":", 2)...)
			}
		}
	}
	return secrets
}
