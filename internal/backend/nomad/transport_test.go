package nomad_test

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hpad/internal/backend/nomad"
)

// askOf returns a call to a server, which gives its error's text.
func askOf(t *testing.T, config nomad.Config, handler http.HandlerFunc) func() string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	config.Address = server.URL
	backend, err := nomad.New(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return func() string {
		_, err := backend.Spec(t.Context(), nomad.JobID{Namespace: "default", Name: "shop"})
		return fmt.Sprint(err)
	}
}

func TestEachCallHasTheTokenThatIsInTheFile(t *testing.T) {
	t.Setenv("NOMAD_TOKEN", "env")
	file := filepath.Join(t.TempDir(), "token")
	ask := askOf(t, nomad.Config{TokenFile: file}, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, fmt.Sprintf("got %q", r.Header.Values("X-Nomad-Token")), http.StatusInternalServerError)
	})
	if got := ask(); !strings.Contains(got, "nomad.token_file: cannot read the token file") {
		t.Errorf("with no file: got %s", got)
	}
	for content, want := range map[string]string{
		"one\n": `got ["one"]`, "two": `got ["two"]`, "long-enough": `got ["[hidden]"]`, "\n": file + " is empty", "a\nb": "must be one line",
	} {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := ask(); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", content, got, want)
		}
	}
}

func TestAnEndlessPackedReplyIsRefused(t *testing.T) {
	got := askOf(t, nomad.Config{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packed, padding := gzip.NewWriter(w), []byte(strings.Repeat(" ", 1<<20))
		for err := error(nil); err == nil; err = packed.Flush() {
			_, _ = packed.Write(padding) // Flush reports it
		}
	})()
	if !strings.Contains(got, "larger than the limit of 32 MiB") {
		t.Errorf("got %s", got)
	}
}

func TestTheTokenFollowsNoRedirectToAnotherHost(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other host was called") }))
	defer other.Close()
	redirect := http.RedirectHandler(strings.Replace(other.URL, "127.0.0.1", "localhost", 1), http.StatusTemporaryRedirect)
	if got := askOf(t, nomad.Config{Token: "s3cret"}, redirect.ServeHTTP)(); !strings.Contains(got, "307") {
		t.Errorf("got %s", got)
	}
}
