package api

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
)

// forwardedHeader prevents a forwarding loop between two agents that each think the other is the leader.
const forwardedHeader = "Hpad-Forwarded"

// Leader is how a standby reaches the agent that runs the policies.
type Leader struct {
	// Address returns the leader's URL, or "" while no leader is known.
	Address   func() string
	Transport http.RoundTripper
}

// forwardToLeader proxies a standby's requests to the leader, with the caller's token.
// The standby uses its own rights only for a caller who has sent the standby's owner token.
func (s Server) forwardToLeader(local http.Handler) http.Handler {
	if s.Leader == nil {
		return local
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.Agent.Leading() {
			local.ServeHTTP(w, r)
			return
		}
		leader, err := url.Parse(s.Leader.Address())
		if err != nil || leader.Host == "" || r.Header.Get(forwardedHeader) != "" {
			s.noLeader(w, "no agent leads just now")
			return
		}
		proxy := httputil.ReverseProxy{
			Transport: s.Leader.Transport,
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(leader)
				r.Out.Header.Set(forwardedHeader, "1")
				// This agent has checked the origin, which the leader would take for another site.
				r.Out.Header.Del("Origin")
				if s.isOwner(r.In) {
					// Each agent has its own owner token. If the leader withholds its token, the caller gets the leader's refusal.
					r.Out.Header.Del("Authorization")
					_ = asOwner(r.Out)
				}
			},
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
				s.noLeader(w, fmt.Sprintf("the leader at %s does not answer (%v)", leader, err))
			},
		}
		// The leader's reply brings its own security headers, which would otherwise appear twice.
		clear(w.Header())
		proxy.ServeHTTP(w, r)
	})
}

func (s Server) noLeader(w http.ResponseWriter, why string) {
	lines := []string{"this agent is a standby, and " + why + "; a takeover can last 30 s"}
	for _, problem := range s.Agent.Problems() {
		lines = append(lines, problem.Subject+": "+problem.Message)
	}
	http.Error(w, strings.Join(lines, "\n"), http.StatusServiceUnavailable)
}
