package secret_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hpad/internal/secret"
)

func TestATokenFileIsReadAsItWasSavedOrRefused(t *testing.T) {
	for saved, want := range map[string]string{
		"\ufeffsesame\r\n":          "sesame<nil>",
		"\xff\xfea\x00b\x00\n\x00":  "ab<nil>",
		"gr\xf6\xdfe":               "line 1: this is not UTF-8",
		"a\x00b\x00":                "no byte-order mark",
		strings.Repeat("a", 65<<10): "limit of 64 KiB",
	} {
		file := filepath.Join(t.TempDir(), "token")
		if err := os.WriteFile(file, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		token, err := secret.Token{File: file}.Read()
		if got := fmt.Sprintf("%s%v", token, err); !strings.Contains(got, want) || strings.HasPrefix(got, "\ufeff") {
			t.Errorf("%.20q: got %.200q, want %q", saved, got, want)
		}
	}
}
