package text_test

import (
	"errors"
	"strings"
	"testing"

	"hpad/internal/text"
)

func TestDecodeReadsUTF8AndMarkedUTF16(t *testing.T) {
	for saved, want := range map[string]string{
		"":                              "",
		"ö":                             "ö",
		"\ufeffgröße \ufffd":            "größe \ufffd",
		"\xff\xfe\xf6\x00\n\x00":        "ö\n",
		"\xfe\xff\xd8\x3d\xde\x00\x00a": "😀a",
	} {
		if got, err := text.Decode([]byte(saved)); string(got) != want || err != nil {
			t.Errorf("%q: got %q and %v, want %q", saved, got, err, want)
		}
	}
}

func TestDecodeRefusesAnyOtherEncodingAtItsPlace(t *testing.T) {
	for name, c := range map[string]struct {
		saved, cause string
		line, column int
	}{
		"Windows-1252":              {"a\né gr\xf6\xdfe", "not UTF-8", 2, 5},
		"Windows-1252 after a mark": {"\ufeffa\r\n\x93", "not UTF-8", 2, 1},
		"a letter that is cut off":  {"gr\xc3", "not UTF-8", 1, 3},
		"UTF-16LE with no mark":     {"a\x00b\x00", "no byte-order mark", 1, 2},
		"UTF-16BE with no mark":     {"\x00a\x00b", "no byte-order mark", 1, 1},
		"UTF-32":                    {"\xff\xfe\x00\x00a\x00\x00\x00", "NUL", 1, 1},
		"half a pair":               {"\xff\xfe\n\x00\x3d\xd8a\x00", "broken UTF-16", 2, 1},
		"half a unit":               {"\xff\xfea\x00b", "broken UTF-16", 1, 2},
	} {
		_, err := text.Decode([]byte(c.saved))
		got, refused := errors.AsType[*text.EncodingError](err)
		if !refused || got.Line != c.line || got.Column != c.column || !strings.Contains(got.Cause, c.cause) {
			t.Errorf("%s: got %#v, want %q at %d:%d", name, err, c.cause, c.line, c.column)
		}
	}
}
