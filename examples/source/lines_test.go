package lines

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// The tests of internal/driver run this source.
func TestTheWalkthroughQuotesThisSource(t *testing.T) {
	page, pageErr := os.ReadFile("../../docs/development.md")
	code, codeErr := os.ReadFile("lines.go")
	quotes := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(page, -1)
	if pageErr != nil || codeErr != nil || len(quotes) == 0 {
		t.Fatalf("%d quotes: %v, %v", len(quotes), pageErr, codeErr)
	}
	for _, quote := range quotes {
		if !strings.Contains(string(code), string(quote[1])) {
			t.Errorf("lines.go does not have\n%s", quote[1])
		}
	}
}
