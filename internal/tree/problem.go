package tree

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"hpad/internal/text"
)

// Problem is one mistake in a file, or a warning about something valid.
type Problem struct {
	Pos     Pos
	Path    string
	Message string
	Warning bool
	// UnknownKey is set if the mistake is a field that does not exist.
	UnknownKey string
}

// String gives "file:line:column: path: message" on one line that is safe for a terminal.
func (p Problem) String() string {
	parts := []string{p.Pos.String()}
	if p.Warning {
		parts = append(parts, "warning")
	}
	if p.Path != "" {
		parts = append(parts, p.Path)
	}
	return text.Line(strings.Join(append(parts, p.Message), ": "))
}

// Problems is all that is wrong with some input.
type Problems []Problem

// Errorf adds a mistake.
func (ps *Problems) Errorf(pos Pos, path, format string, args ...any) {
	*ps = append(*ps, Problem{Pos: pos, Path: path, Message: fmt.Sprintf(format, args...)})
}

// Unknown adds the mistake of a field that is none of the known ones. Parent is the path of its object.
func (ps *Problems) Unknown(f Field, parent string, known []string) {
	key, advice := f.Key, Suggest(f.Key, known)
	// In {token:abc} the key holds the value, which may be a secret.
	if name, _, glued := strings.Cut(key, ":"); glued && slices.Contains(known, name) {
		key, advice = name+":…", "put a space after the colon"
	}
	*ps = append(*ps, Problem{Pos: f.Pos, Path: Join(parent, key), Message: "unknown field; " + advice, UnknownKey: f.Key})
}

// Warnf adds a warning.
func (ps *Problems) Warnf(pos Pos, path, format string, args ...any) {
	*ps = append(*ps, Problem{Pos: pos, Path: path, Message: fmt.Sprintf(format, args...), Warning: true})
}

// Sorted returns the problems in the order of the text.
func (ps Problems) Sorted() Problems {
	return slices.SortedStableFunc(slices.Values(ps), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), a.Pos.Line-b.Pos.Line, a.Pos.Column-b.Pos.Column)
	})
}

// Err returns the mistakes as an error with one on each line, or nil if there are only warnings.
func (ps Problems) Err() error {
	var errs []error
	for _, p := range ps.Sorted() {
		if !p.Warning {
			errs = append(errs, errors.New(p.String()))
		}
	}
	return errors.Join(errs...)
}

var noJoiners = strings.NewReplacer("_", "", "-", "")

// Nearest returns the choice that word is probably a misspelling of, or "".
func Nearest(word string, choices []string) string {
	fold := func(s string) string { return noJoiners.Replace(strings.ToLower(s)) }
	const longestWord = 64
	if len(word) > longestWord {
		return ""
	}
	nearest, least := "", max(2, len(word)/3)+1
	for _, choice := range choices {
		if distance := levenshtein.Distance(fold(word), fold(choice), nil); distance < least && distance < len(choice) {
			nearest, least = choice, distance
		}
	}
	return nearest
}

// Suggest ends a message about an unknown word with the likely one, or else with all of them.
func Suggest(word string, choices []string) string {
	if nearest := Nearest(word, choices); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "expected one of " + strings.Join(choices, ", ")
}
