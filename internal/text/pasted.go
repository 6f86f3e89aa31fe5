package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// FindPasted finds the first character that a web page, a chat or a word processor puts in place of a plain one, such as a curly quote,
// or the first that [FindGarbled] finds.
// It returns the character's offset, or -1 if there is none, and advice that names the character and the fix.
func FindPasted(s string) (offset int, advice string) {
	for offset, r := range s {
		if r <= unicode.MaxASCII {
			continue
		}
		if advice := describeGarbled(s[offset:]); advice != "" {
			return offset, advice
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

// FindGarbled is like [FindPasted], and finds only a character whose UTF-8 was once read as Windows-1252, which turns ö into Ã¶.
func FindGarbled(s string) (offset int, advice string) {
	for offset := range s {
		if advice := describeGarbled(s[offset:]); advice != "" {
			return offset, advice
		}
	}
	return -1, ""
}

// describeGarbled returns "" unless s starts with a garbled character.
func describeGarbled(s string) string {
	var shown []rune
	var saved []byte
	for _, r := range s {
		b, ok := charmap.Windows1252.EncodeRune(r)
		if r <= unicode.MaxLatin1 {
			b, ok = byte(r), true
		}
		if !ok || utf8.FullRune(saved) {
			break
		}
		shown = append(shown, r)
		saved = append(saved, b)
	}
	meant, size := utf8.DecodeRune(saved)
	// Other pairs occur in real words, as ÚŽ does in Czech. These are the first halves of Latin, Greek and Cyrillic letters.
	if size < 2 || size == 2 && !strings.ContainsRune("ÂÃÄÅÎÏÐÑ", shown[0]) {
		return ""
	}
	return fmt.Sprintf("%q, which is %q read in the wrong encoding: write it again, and save the file as UTF-8", string(shown), string(meant))
}
