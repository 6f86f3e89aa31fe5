package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"

	"hpad/internal/secret"
)

// ownerHeader tells a refused client to retry with the owner token. Its value names the users who can get that token.
const ownerHeader = "Hpad-Owner"

// role is what a request's token allows.
type role int

const (
	anonymous role = iota
	reader
	operator
)

// authorize lets a request through if its role allows it. Every method but GET and HEAD counts as a change.
func (s Server) authorize(next http.Handler) http.Handler {
	check := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reads := r.Method == http.MethodGet || r.Method == http.MethodHead
		role, err := s.roleOf(r)
		switch {
		case role == operator, reads && (role == reader || s.access.openToRead()):
			next.ServeHTTP(w, r)
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case role == reader:
			http.Error(w, "this token is read-only: "+s.howToChange(r), http.StatusForbidden)
		case s.access.ownerOnly() && !reads:
			w.Header().Set(ownerHeader, s.owner.Users)
			http.Error(w, s.howToChange(r), http.StatusForbidden)
		default:
			if s.access.ownerOnly() {
				w.Header().Set(ownerHeader, s.owner.Users)
			}
			w.Header().Set("WWW-Authenticate", `Basic realm="hpad", charset="UTF-8"`)
			http.Error(w, whyUnauthorized(r), http.StatusUnauthorized)
		}
	})
	if s.access.openToRead() {
		return refuseRebinding(check)
	}
	return check
}

func whyUnauthorized(r *http.Request) string {
	if tokenOf(r) != "" {
		return "this token is wrong: the agent does not know it, or no longer does"
	}
	return "this needs the agent's token: as a bearer token, or as the password with any user name"
}

// roleOf returns an error only if an unreadable token file might have granted the request a role.
func (s Server) roleOf(r *http.Request) (role, error) {
	if s.isOwner(r) || (s.access.openToRead() && s.access.AllowAnonymous) {
		return operator, nil
	}
	// The read-only token is checked first, so that it stays read-only if both files hold the same value.
	isReader, readErr := hasToken(r, s.access.readToken())
	isOperator, fullErr := hasToken(r, s.access.fullToken())
	const unreadable = "the agent lets nobody in by its %s, which is unreadable or holds no token"
	switch {
	case isReader:
		return reader, nil
	case isOperator:
		return operator, nil
	case fullErr != nil:
		return anonymous, fmt.Errorf(unreadable, "token_file")
	case readErr != nil && !s.access.ownerOnly():
		return anonymous, fmt.Errorf(unreadable, "read_token_file")
	}
	// The owner's commands must get the usual refusal, because it makes them fetch the owner token.
	return anonymous, nil
}

func (s Server) isOwner(r *http.Request) bool {
	has, _ := hasToken(r, secret.Token{Value: s.owner.Token}) // only a token in a file can fail to be read
	return has
}

// howToChange tells someone who was refused a change who may make it, and how.
func (s Server) howToChange(r *http.Request) string {
	if !s.access.ownerOnly() {
		return "a change needs the agent's own token, from its token_file or HPAD_TOKEN"
	}
	who := fmt.Sprintf("only %s may change anything on this agent. As such a user, on the agent's host,", s.owner.Users)
	if isBrowser := r.Header.Get("Origin") != ""; isBrowser {
		return fmt.Sprintf("%s run `hpad dashboard --address %s` and open the link that it prints. A link works until the agent restarts.", who, s.ownAddress())
	}
	return fmt.Sprintf("%s run the hpad command (sudo will do), or send what `hpad token --address %s` prints as a bearer token. "+
		"To let others in, give the agent a token_file or HPAD_TOKEN.", who, s.ownAddress())
}

// ownAddress is how a command on the agent's host reaches it, whatever tunnel the request came through.
func (s Server) ownAddress() string {
	if s.access.TLS.IsOn() {
		return "https://" + s.owner.Address
	}
	return s.owner.Address
}

// hasToken reports whether the request carries the token. It is false for a token that is not set.
func hasToken(r *http.Request, token secret.Token) (bool, error) {
	if !token.IsSet() {
		return false, nil
	}
	value, err := token.Read()
	if err != nil {
		return false, err
	}
	// Comparing digests hides the token's length too.
	got := sha256.Sum256([]byte(tokenOf(r)))
	want := sha256.Sum256([]byte(value))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1, nil
}

// tokenOf returns the bearer token, or else the basic-auth password, which a browser can prompt for.
func tokenOf(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	_, password, _ := r.BasicAuth()
	return password
}
