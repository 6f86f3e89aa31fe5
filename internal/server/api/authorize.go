package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"hpad/internal/secret"
	"hpad/internal/server/owner"
	"hpad/internal/text"
)

const (
	// ownerHeader tells a refused client to retry with the owner token. Its value names the users who can get that token.
	ownerHeader = "Hpad-Owner"
	// issuerHeader tells a refused client that a backend's token would do too. Its value is the backend's title.
	issuerHeader = "Hpad-Issuer"
)

// isChange is true for every method but GET and HEAD.
func isChange(r *http.Request) bool { return r.Method != http.MethodGet && r.Method != http.MethodHead }

// authorize lets a request through if its caller's role allows it. Each route then holds a member to its namespaces.
func (s Server) authorize(next http.Handler) http.Handler {
	check := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, err := s.identify(r)
		switch {
		case c.role == operator, c.role == member, !isChange(r) && (c.role == reader || s.access.openToRead()):
			next.ServeHTTP(w, withCaller(r, c))
		case c.role == reader:
			http.Error(w, "this token is read-only: "+s.howToChange(r), http.StatusForbidden)
		default:
			s.refuse(w, r, err)
		}
	})
	if s.access.openToRead() {
		return refuseRebinding(check)
	}
	return check
}

// mayReadAll is for a route that authorize does not guard.
func (s Server) mayReadAll(r *http.Request) bool {
	s.Issuer = nil        // none of its tokens would do, so there is no need to ask it
	c, _ := s.identify(r) // after an error, the caller is anonymous
	return c.role == operator || c.role == reader || s.access.openToRead()
}

// refuse answers a request that has no accepted token. Err is what identify returned.
func (s Server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	// The owner's commands need this header with every refusal, because it makes them fetch the owner token.
	if s.access.ownerOnly() {
		w.Header().Set(ownerHeader, s.owner.Users)
	}
	if s.Issuer != nil {
		w.Header().Set(issuerHeader, s.Issuer.Title())
	}
	rejection, isRejected := errors.AsType[RejectedError](err)
	switch {
	case err != nil && !isRejected:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case s.access.ownerOnly() && isChange(r) && s.tokenOf(r) == "":
		http.Error(w, s.howToChange(r), http.StatusForbidden)
	case s.access.ownerOnly() && isChange(r):
		http.Error(w, s.whyUnauthorized(r, rejection)+". Without one, "+s.howToChange(r), http.StatusForbidden)
	default:
		w.Header().Set("WWW-Authenticate", challengeFor(r))
		http.Error(w, s.whyUnauthorized(r, rejection), http.StatusUnauthorized)
	}
}

// challengeFor makes a browser prompt for a password, except for the dashboard's own requests, where that would hide the reason.
func challengeFor(r *http.Request) string {
	if r.Header.Get("X-Requested-With") != "" {
		return `Bearer realm="hpad"`
	}
	return `Basic realm="hpad", charset="UTF-8"`
}

func (s Server) whyUnauthorized(r *http.Request, rejection RejectedError) string {
	const how = ": as a bearer token, or as the password with any user name"
	switch {
	case rejection.Why != "":
		return "this token is wrong: it is not the agent's, and " + rejection.Why
	case s.tokenOf(r) != "":
		return "this token is wrong: the agent does not know it, or no longer does"
	case s.Issuer != nil:
		return "this needs the agent's token or a " + s.Issuer.Title() + " token" + how
	}
	return "this needs the agent's token" + how
}

// identify returns an error if the issuer rejects the token, or if a token file or an issuer that failed might have accepted it.
func (s Server) identify(r *http.Request) (caller, error) {
	token := s.tokenOf(r)
	for _, grant := range []owner.Grant{s.owner, s.root} {
		if isOwner, _ := matches(token, secret.Token{Value: grant.Token}); isOwner { // only a token in a file can fail to be read
			return caller{role: operator, user: grant.User}, nil
		}
	}
	if s.access.openToRead() && s.access.AllowAnonymous {
		return caller{role: operator}, nil
	}
	// The read-only token is checked first, so that it stays read-only if both files hold the same value.
	isReader, readErr := matches(token, s.access.readToken())
	isOperator, fullErr := matches(token, s.access.fullToken())
	const unreadable = "the agent lets nobody in by its %s, which is unreadable or holds no token"
	switch {
	case isReader:
		return caller{role: reader}, nil
	case isOperator:
		return caller{role: operator, token: "the agent's token"}, nil
	case fullErr != nil:
		return caller{}, fmt.Errorf(unreadable, "token_file")
	case readErr != nil && !s.access.ownerOnly():
		return caller{}, fmt.Errorf(unreadable, "read_token_file")
	// The issuer sees a token only if that is known to be none of the agent's own.
	case readErr == nil:
		return s.askIssuer(r, token)
	}
	return caller{role: anonymous}, nil
}

// askIssuer asks only if the answer can matter.
func (s Server) askIssuer(r *http.Request, token string) (caller, error) {
	if s.Issuer == nil || token == "" || (s.access.openToRead() && !isChange(r)) {
		return caller{role: anonymous}, nil
	}
	credential, err := s.Issuer.Verify(r.Context(), token)
	if err != nil {
		return caller{}, fmt.Errorf("the agent cannot check this token with %s: %w", s.Issuer.Title(), text.ClipError(err))
	}
	return caller{role: member, token: credential.Description, kind: s.Issuer.Kind(), credential: credential}, nil
}

// howToChange tells someone who was refused a change who may make it, and how.
func (s Server) howToChange(r *http.Request) string {
	if !s.access.ownerOnly() {
		return "a change needs the agent's own token, from its token_file or HPAD_TOKEN"
	}
	who := fmt.Sprintf("only %s may change anything on this agent", s.owner.Users)
	if s.Issuer != nil {
		who += fmt.Sprintf(", beside those who send a %s token that may scale", s.Issuer.Title())
	}
	who += ". As such a user, on the agent's host,"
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

// matches reports whether what a caller sent is the token. It is false for a token that is not set.
func matches(sent string, token secret.Token) (bool, error) {
	if !token.IsSet() {
		return false, nil
	}
	value, err := token.Read()
	if err != nil {
		return false, err
	}
	// Comparing digests hides the token's length too.
	got := sha256.Sum256([]byte(sent))
	want := sha256.Sum256([]byte(value))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1, nil
}

// tokenOf returns the bearer token, or else the basic-auth password, which a browser can prompt for, or else what is in the issuer's own header.
func (s Server) tokenOf(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	_, password, _ := r.BasicAuth()
	if password == "" && s.Issuer != nil {
		return r.Header.Get(s.Issuer.TokenHeader())
	}
	return password
}
