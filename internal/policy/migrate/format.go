package migrate

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"hpad/internal/policy/manifest"
)

// LostInWriting writes a policy, reads it back, and says what has changed that it acts on. HCL, for one,
// joins a letter and its accent into one character, after which a query matches other series.
func LostInWriting(hpa manifest.HPA, write func(io.Writer, manifest.HPA) error) []string {
	var text bytes.Buffer
	if err := write(&text, hpa); err != nil {
		return []string{fmt.Sprintf("the whole policy, which this format cannot hold: %v", err)}
	}
	read := manifest.Read("the output", &text)
	if len(read.HPAs) != 1 {
		return []string{fmt.Sprintf("the whole policy, which would not be read back: %v", read.Problems.Err())}
	}
	written := map[string]bool{}
	for line := range strings.Lines(specText(read.HPAs[0])) {
		written[line] = true
	}
	var lost []string
	for line := range strings.Lines(specText(hpa)) {
		if !written[line] {
			lost = append(lost, fmt.Sprintf("%+q, which this format would change: choose another with -o", strings.TrimSpace(line)))
		}
	}
	return lost
}

// specText returns the spec as YAML, which has one field on each line.
func specText(hpa manifest.HPA) string {
	var text strings.Builder
	_ = manifest.WriteYAML(&text, hpa.Spec) // each of its fields can be written
	return text.String()
}
