package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"hpad/internal/secret"
)

// guarded limits bodies, and keeps other sites from posting to the agent, framing its page or running what it serves.
func guarded(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(next, maxBodySize))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		next.ServeHTTP(w, r)
	})
}

// admitted lets in those who have the token or, if there is none, whoever can reach the agent.
func admitted(token secret.Token, next http.Handler) http.Handler {
	if !token.IsSet() {
		return notRebound(next)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		want, err := token.Read()
		if err != nil {
			http.Error(w, "the agent lets nobody in, because its token_file is unreadable or holds no token", http.StatusServiceUnavailable)
			return
		}
		// Comparing digests hides the token's length too.
		if got, want := sha256.Sum256([]byte(tokenOf(r))), sha256.Sum256([]byte(want)); subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="hpad", charset="UTF-8"`)
			http.Error(w, "this needs the agent's token: as a bearer token, or as the password with any user name", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// tokenOf takes a password too, since that is what a browser can ask its user for.
func tokenOf(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	_, password, _ := r.BasicAuth()
	return password
}

// notRebound refuses a web page that has pointed its own name at this host, and so passes for the same origin.
func notRebound(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = strings.Trim(r.Host, "[]")
		}
		if _, err := netip.ParseAddr(host); isLocal(r) && err != nil && host != "localhost" {
			http.Error(w, "on its own host, the agent answers only by an IP address or the name localhost", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func isLocal(r *http.Request) bool {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr().IsLoopback()
}
