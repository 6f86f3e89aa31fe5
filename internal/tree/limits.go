package tree

import (
	"bytes"
	"fmt"
)

// These limits bound the cost of reading. A file of 1,000 policies is within them, and the worst file within them costs a few seconds.
const (
	maxYAMLSize     = 8 << 20
	maxHCLSize      = 2 << 20
	maxEmbeddedSize = 1 << 20
	// Neither parser has a limit of its own, and each needs some hundred bytes of memory for a token.
	maxYAMLMarks = 300_000
	maxJSONMarks = 450_000
	maxHCLTokens = 300_000
	// maxHCLJoined is how many bytes the HCL parser may copy while it joins the pieces of strings.
	maxHCLJoined = 2 << 30

	maxValues = 300_000
	maxDepth  = 100
	// maxEntries bounds the items of a list, the keys of an object and the documents of a file.
	maxEntries = 5000
	// maxMerges bounds the << keys of one object.
	maxMerges = 10
	// maxDigits bounds a number in HCL, since the parser's time grows with the square of its length.
	maxDigits = 100

	// A raw object is written out again, as in a trace. These two keep it far enough below the other limits to be read back.
	maxRawSize  = 64 << 10
	maxRawDepth = 20
)

var errTooDeep = fmt.Errorf("nested deeper than the limit of %d levels", maxDepth)

// Budget bounds the size of some input after its aliases, variables and references are expanded.
type Budget struct {
	MaxValues, MaxBytes int

	values, bytes int
}

// FileBudget returns the budget of one file.
func FileBudget() *Budget { return &Budget{MaxValues: maxValues, MaxBytes: maxYAMLSize} }

// embeddedBudget grows with the text, or else a file of many short labels could cost as much as that many files.
func embeddedBudget(size int) *Budget {
	return &Budget{MaxValues: min(100+size, maxValues), MaxBytes: min(1000+10*size, maxYAMLSize)}
}

// Spend adds some values and bytes of text. It fails once either sum is past its limit.
func (b *Budget) Spend(values, bytes int) error {
	b.values += values
	b.bytes += bytes
	switch {
	case b.values > b.MaxValues:
		return fmt.Errorf("expands past the limit of %d keys and values", b.MaxValues)
	case b.bytes > b.MaxBytes:
		return fmt.Errorf("expands past the limit of %s of text", sizeText(b.MaxBytes))
	}
	return nil
}

func sizeText(size int) string {
	if size%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", size>>20)
	}
	return fmt.Sprintf("%d bytes", size)
}

// countMarks counts the punctuation of YAML, wherever it is. No more than a few tokens lie between two marks,
// so this bounds the parser's memory before it starts. A quote counts a quarter, since JSON has so many.
func countMarks(data []byte) int {
	count := func(marks ...string) (sum int) {
		for _, mark := range marks {
			sum += bytes.Count(data, []byte(mark))
		}
		return sum
	}
	return count(",", ":", "[", "]", "{", "}", "-", "?", "&", "*", "!", "#", "...") + count(`"`, "'")/4
}

// checkShape refuses a list or an object that is too long, since many readers compare each entry with every other.
// It also finds the depth that the labels of HCL blocks add.
func checkShape(node *Node, depth int) Problems {
	if depth > maxDepth {
		return Problems{{Pos: node.Pos, Message: errTooDeep.Error()}}
	}
	if entries := len(node.Items) + len(node.Fields); entries > maxEntries {
		return Problems{{Pos: node.Pos, Message: fmt.Sprintf("has %d entries, and the limit is %d", entries, maxEntries)}}
	}
	for _, item := range node.Items {
		if problems := checkShape(item, depth+1); problems != nil {
			return problems
		}
	}
	for _, f := range node.Fields {
		if problems := checkShape(f.Value, depth+1); problems != nil {
			return problems
		}
	}
	return nil
}
