package client

import (
	"slices"
	"strings"
	"sync"
)

// Patterns remembers the keys and patterns that metrics read from one server. It outlives the edits of a policy.
// The zero value is ready to use.
type Patterns struct {
	mu sync.Mutex
	// seen has each pattern, and is true once a key has matched it.
	seen map[string]bool
}

// Note records which patterns the measured keys match, and returns the patterns that have never matched a key.
func (p *Patterns) Note(patterns []string, sizes []Size) (unseen []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.seen == nil {
		p.seen = map[string]bool{}
	}
	for _, pattern := range patterns {
		exists := func(size Size) bool { return size.Type != Missing && Matches(pattern, size.Key) }
		p.seen[pattern] = p.seen[pattern] || slices.ContainsFunc(sizes, exists)
		if !p.seen[pattern] {
			unseen = append(unseen, pattern)
		}
	}
	return unseen
}

// Cover reports whether some metric reads the key.
func (p *Patterns) Cover(key string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for pattern := range p.seen {
		if Matches(pattern, key) {
			return true
		}
	}
	return false
}

// Matches reports whether a key matches a pattern, in which a * stands for any text.
func Matches(pattern, key string) bool {
	parts := strings.Split(pattern, "*")
	rest, ok := strings.CutPrefix(key, parts[0])
	if !ok || len(parts) == 1 {
		return key == pattern
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, rest, ok = strings.Cut(rest, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[len(parts)-1])
}
