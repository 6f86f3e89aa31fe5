// Package text decodes the text that users give hpad, and makes outside text safe and short enough to show.
package text

import (
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader reads a file as editors and shells save it: UTF-8, or what its byte-order mark says.
// It replaces any other byte with U+FFFD, so it is for files of which only a part counts. [Decode] refuses those bytes.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
}

// Line escapes whatever a terminal would act on instead of showing, line breaks and tabs included.
func Line(s string) string {
	var line strings.Builder
	for _, r := range s {
		if strconv.IsGraphic(r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return line.String()
}
