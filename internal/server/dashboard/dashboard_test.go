package dashboard

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestHandlerServesFilesAndNoListing(t *testing.T) {
	for _, c := range []struct {
		path, contentType string
		status            int
	}{
		{"/", "text/html", http.StatusOK},
		{"/assets/main.js", "javascript", http.StatusOK},
		{"/assets/page.css", "text/css", http.StatusOK},
		{"/assets/", "text/plain", http.StatusNotFound},
		{"/assets/missing.js", "text/plain", http.StatusNotFound},
	} {
		answer := httptest.NewRecorder()
		Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, c.path, nil))
		if got := answer.Header().Get("Content-Type"); answer.Code != c.status || !strings.Contains(got, c.contentType) {
			t.Errorf("%s: got %d %s, want %d %s", c.path, answer.Code, got, c.status, c.contentType)
		}
	}
}
