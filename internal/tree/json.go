package tree

import (
	"encoding/json"
	"fmt"
	"regexp"
	"unicode/utf8"
)

// notYAML matches what a JSON string may hold and a YAML one may not: surrogate pairs, and some raw
// control characters. It also matches an escaped backslash, so that nothing is found in the middle of one.
var notYAML = regexp.MustCompile(`\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|[\x{7f}-\x{9f}\x{2028}\x{2029}\x{feff}\x{fffe}\x{ffff}]`)

// JSONAsYAML makes valid JSON mean the same to a YAML parser. It leaves any other text as it is.
func JSONAsYAML(data []byte) []byte {
	if !json.Valid(data) {
		return data
	}
	return notYAML.ReplaceAllFunc(data, func(match []byte) []byte {
		var character string
		if json.Unmarshal([]byte(`"`+string(match)+`"`), &character) != nil || character == `\` {
			return match
		}
		r, _ := utf8.DecodeRuneInString(character)
		return fmt.Appendf(nil, `\U%08x`, r)
	})
}
