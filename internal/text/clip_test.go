package text_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"hpad/internal/text"
)

func TestClipKeepsBothEndsAndWholeLetters(t *testing.T) {
	long := "start " + strings.Repeat("größe ", 1000) + "end"
	for size := 100; size < 110; size++ {
		got := text.Clip(long, size)
		if len(got) > size || !utf8.ValidString(got) || !strings.HasPrefix(got, "start ") || !strings.HasSuffix(got, "end") {
			t.Errorf("at most %d bytes: got %d in %q", size, len(got), got)
		}
	}
	if got := text.Clip("short", 5); got != "short" {
		t.Errorf("a text that fits became %q", got)
	}
}

func TestAClippedErrorStillMatchesItsCause(t *testing.T) {
	err := text.ClipError(fmt.Errorf("%s: %w", strings.Repeat("x", 1<<20), io.EOF))
	if len(err.Error()) > text.MessageSize || !errors.Is(err, io.EOF) {
		t.Errorf("got %d bytes, and matches: %v", len(err.Error()), errors.Is(err, io.EOF))
	}
}
