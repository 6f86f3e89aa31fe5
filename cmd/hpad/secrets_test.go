package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"

	"github.com/rogpeppe/go-internal/testscript"
)

// echo-server starts a server that fails each request, and repeats all of it in the error. Its address goes to $ECHO.
func echoServer(ts *testscript.TestScript, _ bool, _ []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		body, _ := io.ReadAll(r.Body)
		text := fmt.Sprintf("echo of %s %v %s %s", r.URL, r.Header, password, body)
		// With this status and these fields, the clients of Nomad, Docker and Prometheus all quote the text.
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(w).Encode(map[string]string{"status": "error", "error": text, "message": text})
	}))
	ts.Defer(server.Close)
	ts.Setenv("ECHO", server.Listener.Addr().String())
}

// expand FILE... replaces the variables in files.
func expand(ts *testscript.TestScript, _ bool, files []string) {
	for _, file := range files {
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte(os.Expand(ts.ReadFile(file), ts.Getenv)), 0o600))
	}
}

// lacks WORD PATH... searches files and folders, none of them empty, for a word, also in base64.
func lacks(ts *testscript.TestScript, _ bool, args []string) {
	word, encoded := []byte(args[0]), regexp.MustCompile(`[A-Za-z0-9+/]{8,}`)
	for _, root := range args[1:] {
		size := 0
		ts.Check(filepath.WalkDir(ts.MkAbs(root), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			content, err := os.ReadFile(path)
			size += len(content)
			for line := range bytes.Lines(content) {
				decoded := encoded.ReplaceAllFunc(line, func(text []byte) []byte {
					plain, _ := base64.RawStdEncoding.AppendDecode(nil, text) // most of them are no base64
					return plain
				})
				if bytes.Contains(line, word) || bytes.Contains(decoded, word) {
					ts.Fatalf("%s has %s: %s", path, word, line)
				}
			}
			return err
		}))
		if size == 0 {
			ts.Fatalf("%s is empty", root)
		}
	}
}
