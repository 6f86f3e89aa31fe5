package httpguard_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"hpad/internal/httpguard"
)

const limit httpguard.Limit = 1 << 20

// fetch asks for gzip itself, as Nomad's client does.
func fetch(t *testing.T, handler http.HandlerFunc) (string, error) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header = http.Header{"Accept-Encoding": {"gzip"}, "X-Key": {`s3cret"<key>`}, "X-Tenant": {"1"}}
	request.SetBasicAuth("me", "s3cret password")
	client := http.Client{Transport: httpguard.Guard{Next: server.Client().Transport, Limit: limit.Always, Secrets: []string{"s3cret-query"}}}
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestTheLimitCountsWhatIsUnpacked(t *testing.T) {
	for size, want := range map[httpguard.Limit]string{limit: "<nil>", limit + 1: "the reply is larger than the limit of 1 MiB"} {
		body, err := fetch(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			defer packed.Close()
			fmt.Fprint(packed, strings.Repeat("x", int(size)))
		})
		if len(body) != int(limit) || fmt.Sprint(err) != want {
			t.Errorf("%d bytes: got %d and %v", size, len(body), err)
		}
	}
}

func TestAnErrorReplyLosesOurCredentials(t *testing.T) {
	body, err := fetch(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
		_, password, _ := r.BasicAuth()
		_ = json.NewEncoder(w).Encode([]string{r.Header.Get("Authorization"), password, r.Header.Get("X-Key"), "s3cret-query", "line 1"})
	})
	if want := `["[hidden]","[hidden]","[hidden]","[hidden]","line 1"]` + "\n"; body != want || err != nil {
		t.Errorf("got %s and %v", body, err)
	}
}

func TestALongErrorReplyIsDropped(t *testing.T) {
	body, err := fetch(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, strings.Repeat("x", int(limit)), http.StatusBadGateway)
	})
	if !strings.Contains(body, "larger than the limit of 64 KiB") || err != nil {
		t.Errorf("got %.100s and %v", body, err)
	}
}
