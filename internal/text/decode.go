package text

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// EncodingError is the first place at which a file is not text.
type EncodingError struct {
	Line, Column int
	// Cause says what is there, and what to do about it.
	Cause string
}

func (e *EncodingError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Decode returns a file's text in UTF-8. The file is UTF-8, or what its byte-order mark says.
// Any other is refused with an [EncodingError], since a guess would change its letters in silence.
func Decode(data []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	// The decoder changes only UTF-16 input, where it replaces each broken character with U+FFFD.
	wasUTF16 := !bytes.HasSuffix(data, decoded)
	for at := 0; at < len(decoded); {
		r, size := utf8.DecodeRune(decoded[at:])
		var cause string
		switch {
		case r == 0:
			cause = "this is a NUL byte, as in UTF-16 that has no byte-order mark"
		case r == utf8.RuneError && wasUTF16:
			cause = "this is a broken UTF-16 character"
		case r == utf8.RuneError && size == 1:
			cause = "this is not UTF-8, but perhaps a letter of Windows-1252"
		default:
			at += size
			continue
		}
		line, column := Position(decoded, at)
		return nil, &EncodingError{line, column, cause + ": save the file as UTF-8"}
	}
	return decoded, nil
}

// ReadFile returns a file's bytes, and refuses a file of more than limit bytes. The limit must be a whole number of KiB.
func ReadFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB", path, limit>>10)
	}
	return data, err
}

// Position returns the line and the column, each from 1, of the byte at an offset.
func Position(data []byte, offset int) (line, column int) {
	before := data[:offset]
	lineStart := bytes.LastIndexByte(before, '\n') + 1
	return bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(before[lineStart:]) + 1
}
