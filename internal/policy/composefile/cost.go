package composefile

import (
	"regexp"
	"strings"

	"hpad/internal/tree"
)

// These say how many of the loader's cheaper steps cost as much as reading one value.
const (
	passesPerValue      = 2
	copiesPerValue      = 20
	comparisonsPerValue = 30
	keyPairsPerValue    = 1000
	pathBytesPerValue   = 50
)

var (
	variableUse = regexp.MustCompile(`\$\{?(\w+)`)
	withDefault = regexp.MustCompile(`\$\{\w+:?[-+?]`)
)

// spendOnText pays for a text with its variables filled in. Each $ counts as a value.
func spendOnText(budget *tree.Budget, text string, values map[string]string) error {
	uses := strings.Count(text, "$")
	if err := budget.Spend(uses, len(text)); err != nil || uses == 0 {
		return err
	}
	size := 0
	for _, use := range variableUse.FindAllStringSubmatch(text, -1) {
		size += len(values[use[1]])
	}
	// For each variable with a default, Compose's library reads the rest of the line again, several times over.
	const rereads = 4
	for line := range strings.Lines(text) {
		size += rereads * len(line) * len(withDefault.FindAllStringIndex(line, -1))
	}
	return budget.Spend(0, size)
}

// weight is what a part of a file costs the loader.
type weight struct {
	values int
	// tags counts each !reset and !override, which the loader compares with every value.
	tags int
}

func (w *weight) add(other weight) {
	w.values += other.values
	w.tags += other.tags
}

// weigh pays for a node and all below it. The loader spells out the path of each value, so a long path costs more.
func (s *survey) weigh(node *tree.Node, pathSize int, values map[string]string) weight {
	total := weight{values: 1 + pathSize/pathBytesPerValue}
	if node.HasTag {
		total.tags = 1
	}
	s.spend(node.Pos, total.values)
	s.check(node.Pos, spendOnText(s.budget, node.Text, values))
	if s.err != nil {
		return total
	}
	for _, item := range node.Items {
		total.add(s.weigh(item, pathSize+len(".[]"), values))
	}
	// The loader compares each key with each other, and would report each pair that is equal.
	s.spend(node.Pos, len(node.Fields)*len(node.Fields)/keyPairsPerValue)
	given := map[string]bool{}
	for _, f := range node.Fields {
		if given[f.Key] {
			s.refuse(f.Pos, "the key %.64q is given twice", f.Key)
		}
		given[f.Key] = true
		total.add(s.weigh(f.Value, pathSize+len(".")+len(f.Key), values))
	}
	return total
}
