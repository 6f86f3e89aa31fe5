package text

import (
	"fmt"
	"strings"
	"unicode"
)

// FindPasted finds the first character that a web page, a chat or a word processor puts in place of a plain one, such as a curly quote.
// It returns the character's offset, or -1 if there is none, and advice that names the character and the fix.
func FindPasted(s string) (offset int, advice string) {
	for offset, r := range s {
		if r <= unicode.MaxASCII {
			continue
		}
		if name, fix := describePasted(r); name != "" {
			return offset, fmt.Sprintf("%s (%U): %s", name, r, fix)
		}
	}
	return -1, ""
}

func describePasted(r rune) (name, fix string) {
	switch {
	case strings.ContainsRune("“”„‟«»″＂", r):
		return "a curly quote", `write a plain "`
	case strings.ContainsRune("‘’‚‛′´＇", r):
		return "a curly quote", "write a plain '"
	case r == '−' || unicode.Is(unicode.Pd, r):
		return "a typographic dash", "write a plain -"
	case unicode.IsSpace(r):
		return "a no-break or other special space", "write a plain space, or none"
	case unicode.Is(unicode.Cf, r):
		return "an invisible character", "remove it"
	case r == unicode.ReplacementChar:
		return "the mark of a letter that another encoding has lost", "write the letter again"
	}
	return "", ""
}
