package tree

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agext/levenshtein"
)

var noJoiners = strings.NewReplacer("_", "", "-", "")

// Nearest returns the choice that word is probably a misspelling of, or "".
func Nearest(word string, choices []string) string {
	fold := func(s string) string { return noJoiners.Replace(strings.ToLower(s)) }
	const longestWord = 64
	if len(word) > longestWord {
		return ""
	}
	nearest := ""
	least := max(2, len(word)/3) + 1
	word = fold(word)
	length := utf8.RuneCountInString(word)
	for _, choice := range choices {
		// The distance is at least the difference in length, which costs far less to find.
		folded := fold(choice)
		if max(len(folded)-length, length-len(folded)) >= least {
			continue
		}
		if distance := levenshtein.Distance(word, folded, nil); distance < least && distance < len(choice) {
			nearest, least = choice, distance
		}
	}
	return nearest
}

// Suggest returns the end of a message about an unknown word: the choice that was probably meant, or else all the choices.
func Suggest(word string, choices []string) string {
	if nearest := Nearest(word, choices); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "expected one of " + strings.Join(choices, ", ")
}
