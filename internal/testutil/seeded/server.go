package seeded

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"
)

// Server replays a real server's replies, and answers all else with 404.
type Server struct {
	URL     string
	replies map[string][]byte
	damaged atomic.Pointer[damagedReply]
}

type damagedReply struct {
	pattern string
	reply   []byte
}

// Serve takes the replies by patterns of [http.ServeMux].
func Serve(t *testing.T, replies map[string][]byte) *Server {
	t.Helper()
	s := &Server{replies: replies}
	routes := http.NewServeMux()
	for pattern, reply := range replies {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			body := reply
			if damaged := s.damaged.Load(); damaged != nil && damaged.pattern == pattern {
				body = damaged.reply
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(body)
		})
	}
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// CheckEach runs a property for each reply, while the server answers with damaged versions of that one.
func (s *Server) CheckEach(t *testing.T, property func(*rapid.T, Damage)) {
	t.Helper()
	defer s.damaged.Store(nil)
	for _, pattern := range slices.Sorted(maps.Keys(s.replies)) {
		t.Run(pattern, func(t *testing.T) {
			Check(t, func(t *rapid.T) {
				damage := DamageJSON(t, s.replies[pattern])
				s.damaged.Store(&damagedReply{pattern, damage.Reply})
				property(t, damage)
			})
		})
	}
}

// Read returns the content of a file of testdata.
func Read(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}
