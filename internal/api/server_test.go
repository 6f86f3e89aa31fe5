package api_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"hpad/internal/api"
	"hpad/internal/status"
)

type starting struct{ api.Agent }

func (starting) Snapshots() []*status.Snapshot { return nil }
func (starting) Healthy() error                { return nil }
func (starting) Ready() error                  { return errors.New("not yet") }

func TestProbesAreOpenAndTheAPIIsLocal(t *testing.T) {
	for _, c := range []struct {
		peer, url string
		want      int
	}{
		{"192.0.2.1:1", "http://agent/healthz", http.StatusOK},
		{"192.0.2.1:1", "http://agent/readyz", http.StatusServiceUnavailable},
		{"192.0.2.1:1", "http://localhost/v1/policies", http.StatusForbidden},
		{"127.0.0.1:1", "http://rebound.example:8642/v1/policies", http.StatusForbidden},
		{"127.0.0.1:1", "http://localhost:8642/v1/policies", http.StatusOK},
		{"[::1]:1", "http://[::1]:8642/v1/policies", http.StatusOK},
	} {
		request, reply := httptest.NewRequest(http.MethodGet, c.url, nil), httptest.NewRecorder()
		request.RemoteAddr = c.peer
		api.Server{Agent: starting{}, Dashboard: http.NotFoundHandler(), Telemetry: http.NotFoundHandler()}.Handler().ServeHTTP(reply, request)
		if reply.Code != c.want {
			t.Errorf("%+v: got %d", c, reply.Code)
		}
	}
}
