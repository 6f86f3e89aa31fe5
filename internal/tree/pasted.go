package tree

import (
	"regexp"

	"hpad/internal/text"
)

const noComments = "JSON has no comments: remove this one"

// pasteFaults are the traces that copying from a web page or a chat leaves in a file.
// The parser's own error would point at another line, or at a character that looks right.
var pasteFaults = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile("(?m)^```"), "this is the fence of a Markdown code block: remove it"},
	{regexp.MustCompile(`(?m)^[\w "'-]*[:=]?(\x{a0})`), "this is a no-break space, as in text copied from a web page: make it a plain one"},
	{regexp.MustCompile(`\A[^\n]*?(\r)[^\n]+\z`), "the lines end in a carriage return alone: save the file with LF or CRLF"},
	{regexp.MustCompile(`\A\s*\{(?s:.*?)\n[ \t]*(//)`), noComments},
}

// pasteFault names the likely cause of a syntax error, if it is one of those.
func pasteFault(name string, data []byte) (Problem, bool) {
	for _, fault := range pasteFaults {
		if match := fault.pattern.FindSubmatchIndex(data); match != nil {
			line, column := text.Position(data, match[len(match)-2])
			return Problem{Pos: Pos{name, line, column}, Message: fault.message}, true
		}
	}
	return Problem{}, false
}
