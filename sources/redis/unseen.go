package redis

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"hpad/internal/tree"
	"hpad/sources/redis/client"
)

// The search for a mistyped key backs off, because an idle queue has no key either.
const (
	firstDelay    = 5 * time.Second
	maxDelay      = 2 * time.Minute
	searchTimeout = 2 * time.Second
)

// hint is what the last search found for a pattern that has never been seen.
type hint struct {
	due   time.Time
	delay time.Duration

	// nearest is the existing key that is most like the pattern. If isTypo is set, the difference looks like a typing mistake.
	nearest string
	isTypo  bool
	// database is the number of a database in which the pattern matches a key.
	database *int
}

// explainUnseen warns of patterns that have never matched a key. It also returns a doubt if a pattern looks like a typo of a key that holds work.
func (s *source) explainUnseen(ctx context.Context, unseen []string) (warning, doubt string) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	var warnings []string
	for _, pattern := range unseen[:min(len(unseen), shownKeys)] {
		found := s.hintFor(ctx, pattern)
		text := fmt.Sprintf("the key %q was never seen since the agent started", pattern)
		switch {
		case found.database != nil && !found.isTypo:
			text += fmt.Sprintf(", but database %d has it: check the number at the end of the server's url", *found.database)
		case found.nearest != "":
			text += fmt.Sprintf("; did you mean %.200q?", found.nearest)
		case strings.Contains(pattern, "*") && len(unseen) < len(s.keys):
			continue // a pattern beside a key that works is for keys that may never come, such as Celery's priorities
		default:
			text += ": check its name and the database's number, unless the queue has been empty all that time"
		}
		warnings = append(warnings, text)
		if found.isTypo && s.holdsUnclaimedWork(ctx, found.nearest) {
			doubt = cmp.Or(doubt, fmt.Sprintf("the key %q was never seen, while %.200q holds work that no metric counts", pattern, found.nearest))
		}
	}
	return strings.Join(warnings, "; "), doubt
}

func (s *source) hintFor(ctx context.Context, pattern string) hint {
	last := s.hints[pattern]
	if time.Now().Before(last.due) {
		return last
	}
	found := hint{delay: min(max(2*last.delay, firstDelay), maxDelay)}
	found.due = time.Now().Add(found.delay)
	others := slices.DeleteFunc(slices.Clone(s.server.SomeKeys(ctx)), func(key string) bool {
		return slices.ContainsFunc(s.keys, func(own string) bool { return client.Matches(own, key) })
	})
	found.nearest, found.isTypo = nearest(pattern, others)
	if found.nearest == "" {
		// The last suggestion is kept, because the intended queue has no key while it is empty.
		found.nearest, found.isTypo = last.nearest, last.isTypo
	}
	if number, ok := s.server.DatabaseWith(ctx, pattern); ok {
		found.database = &number
	}
	s.hints[pattern] = found
	return found
}

func (s *source) holdsUnclaimedWork(ctx context.Context, key string) bool {
	if s.server.Patterns.Cover(key) {
		return false
	}
	sizes, _, err := s.server.Sizes(ctx, []string{key}, s.group)
	return err == nil && slices.ContainsFunc(sizes, func(size client.Size) bool { return size.Jobs > 0 })
}

// nearest returns the key that is most like a pattern, or "".
func nearest(pattern string, keys []string) (key string, slip bool) {
	slices.Sort(keys)
	var shapes []string
	keyOf := map[string]string{}
	for _, key := range keys {
		for _, shape := range shapesOf(key, pattern) {
			// Comparing is slow, and names of very different lengths are never near.
			if _, known := keyOf[shape]; !known && max(len(shape)-len(pattern), len(pattern)-len(shape)) <= 2+len(pattern)/3 {
				keyOf[shape] = key
				shapes = append(shapes, shape)
			}
		}
	}
	if i := slices.IndexFunc(shapes, func(shape string) bool { return isTypo(pattern, shape) }); i >= 0 {
		return keyOf[shapes[i]], true
	}
	return keyOf[tree.Nearest(pattern, shapes)], false
}

// shapesOf replaces part of a key with * where the pattern has its own, so that the two can be compared: queue:mail becomes queue:*.
func shapesOf(key, pattern string) []string {
	head := strings.Index(pattern, "*")
	if head < 0 {
		return []string{key}
	}
	tail := len(pattern) - strings.LastIndex(pattern, "*") - 1
	var shapes []string
	for _, shift := range [][2]int{{0, 0}, {1, 0}, {-1, 0}, {0, 1}, {0, -1}} {
		keptHead := head + shift[0]
		keptTail := tail + shift[1]
		if keptHead >= min(head, 1) && keptTail >= min(tail, 1) && keptHead+keptTail <= len(key) {
			shapes = append(shapes, key[:keptHead]+"*"+key[len(key)-keptTail:])
		}
	}
	return shapes
}

// isTypo reports whether two names differ only in case and punctuation, by two swapped letters, or by one letter more.
// Names that differ by a digit or a replaced letter, as jobs-a and jobs-b do, are likely to be those of two real queues.
func isTypo(a, b string) bool {
	short := lettersAndDigits(a)
	long := lettersAndDigits(b)
	if len(short) > len(long) {
		short, long = long, short
	}
	same := 0
	for same < len(short) && short[same] == long[same] {
		same++
	}
	// Short names are often near one another by chance.
	const shortestName = 3
	switch {
	case len(short) < shortestName:
		return false
	case same == len(long):
		return true
	case !unicode.IsLetter(long[same]):
		return false
	case len(long) == len(short)+1:
		// A separate last letter, as in jobs-b, names a sibling queue. The s of a plural does not.
		return slices.Equal(short[same:], long[same+1:]) && (same < len(short) || !endsInLoneLetter(a) && !endsInLoneLetter(b))
	}
	return len(long) == len(short) && same+1 < len(long) &&
		short[same] == long[same+1] && short[same+1] == long[same] && slices.Equal(short[same+2:], long[same+2:])
}

func lettersAndDigits(name string) []rune {
	return slices.DeleteFunc([]rune(strings.ToLower(name)), isPunctuation)
}

func endsInLoneLetter(name string) bool {
	runes := []rune(name)
	return isPunctuation(runes[len(runes)-2])
}

func isPunctuation(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
