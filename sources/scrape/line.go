package scrape

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"
)

var (
	errMalformed = errors.New("the line is malformed")
	// errOpenQuote is not always a fault, because Prometheus lets a quoted text continue on the next line.
	errOpenQuote = errors.New("the line ends inside quotes")
)

// line is one sample in Prometheus' text format or in OpenMetrics. Its texts are still escaped, and point into the page's buffer.
// The client library's parser is not used: it keeps the whole page in memory, and refuses much that the Prometheus server accepts.
type line struct {
	name   []byte
	labels []label
	value  float64
	// timestamp is 0 if there is none. Its unit depends on the format.
	timestamp float64
}

type label struct{ name, value []byte }

// parse replaces the line's content. It allocates nothing for a valid line.
func (l *line) parse(text []byte) error {
	rest := cursor(text)
	*l = line{name: rest.name(), labels: l.labels[:0]}
	if rest.skip('{') {
		if err := l.parseLabels(&rest); err != nil {
			return err
		}
	}
	var err error
	if l.value, err = number(rest.word()); err != nil || len(l.name) == 0 {
		return errMalformed
	}
	if rest.atEnd() {
		return nil
	}
	if l.timestamp, err = number(rest.word()); err != nil || math.IsNaN(l.timestamp) || math.IsInf(l.timestamp, 0) || !rest.atEnd() {
		return errMalformed
	}
	return nil
}

func (l *line) parseLabels(rest *cursor) (err error) {
	for !rest.skip('}') {
		name := rest.name()
		isQuoted := len(name) == 0
		if isQuoted {
			if name, err = rest.quoted(); err != nil {
				return err
			}
		}
		switch {
		case rest.skip('='):
			value, err := rest.quoted()
			if err != nil {
				return err
			}
			l.labels = append(l.labels, label{name, value})
		case isQuoted && len(l.name) == 0:
			l.name = name // as in {"queue.depth", pool="a"}
		default:
			return errMalformed
		}
		rest.skip(',')
	}
	return nil
}

func number(word []byte) (float64, error) {
	// ParseFloat accepts 1_000 and 0x1p3, which Prometheus does not.
	if bytes.ContainsAny(word, "_pP") {
		return 0, errMalformed
	}
	return strconv.ParseFloat(string(word), 64)
}

var escapes = strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\n`, "\n")

func unescape(text []byte) string { return escapes.Replace(string(text)) }

// cursor is what is left of a line. Each of its methods first skips any blanks.
type cursor []byte

func (c *cursor) takeWhile(fits func(byte) bool) []byte {
	text := *c
	for len(text) > 0 && isBlank(text[0]) {
		text = text[1:]
	}
	end := 0
	for end < len(text) && fits(text[end]) {
		end++
	}
	*c = text[end:]
	return text[:end]
}

func (c *cursor) name() []byte { return c.takeWhile(isNameByte) }

func (c *cursor) word() []byte { return c.takeWhile(func(b byte) bool { return !isBlank(b) }) }

// skip takes the next byte if it is the given one.
func (c *cursor) skip(b byte) bool {
	c.takeWhile(isBlank)
	if len(*c) == 0 || (*c)[0] != b {
		return false
	}
	*c = (*c)[1:]
	return true
}

// atEnd reports whether nothing is left, or only an exemplar.
func (c *cursor) atEnd() bool {
	rest := *c
	if rest.skip('#') {
		return rest.skip('{')
	}
	return len(rest) == 0
}

// quoted takes a text in quotes, and returns it without them.
func (c *cursor) quoted() ([]byte, error) {
	if !c.skip('"') {
		return nil, errMalformed
	}
	text := *c
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			*c = text[i+1:]
			return text[:i], nil
		}
	}
	return nil, errOpenQuote
}

func isBlank(b byte) bool { return b == ' ' || b == '\t' || b == '\r' || b == '\n' }

func isNameByte(b byte) bool {
	return 'a' <= b && b <= 'z' || b == '_' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == ':'
}
