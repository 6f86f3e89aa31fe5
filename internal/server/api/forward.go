package api

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
)

// forwardedHeader keeps two agents that each take the other for the leader from passing a request to and fro.
const forwardedHeader = "Hpad-Forwarded"

// Leader is how a standby reaches the agent that runs the policies.
type Leader struct {
	// Address returns its URL, or "" while none is known.
	Address   func() string
	Transport http.RoundTripper
}

// orLeader has the leader answer in a standby's place. The caller's token goes with the request,
// and the standby lends its own rights only to a caller who has shown its owner token.
func (s Server) orLeader(own http.Handler) http.Handler {
	if s.Leader == nil {
		return own
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.Agent.Leading() {
			own.ServeHTTP(w, r)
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
				// This agent has checked it, and to the leader it would look like another site.
				r.Out.Header.Del("Origin")
				if s.isOwner(r.In) {
					// Each agent has its own owner token. If the leader keeps its from us, its refusal says who may.
					r.Out.Header.Del("Authorization")
					_ = asOwner(r.Out)
				}
			},
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
				s.noLeader(w, fmt.Sprintf("the leader at %s does not answer (%v)", leader, err))
			},
		}
		// The leader's reply has the guard's headers too.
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
