package composefile

import (
	"regexp"
	"strings"

	"hpad/internal/tree"
)

// Each constant says how many of one of the loader's cheaper steps cost as much as reading one value.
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

// chargeText charges for a text with its variables filled in. Each $ counts as a value.
func chargeText(budget *tree.Budget, text string, values map[string]string) error {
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

// cost measures the loader's work on a part of a file.
type cost struct {
	values int
	// tags counts each !reset and !override, which the loader compares with every value.
	tags int
}

func (c *cost) add(other cost) {
	c.values += other.values
	c.tags += other.tags
}

// chargeNode charges for a node and everything below it. The loader builds the full path of each value, so a long path costs more.
func (c *limitChecker) chargeNode(node *tree.Node, pathSize int, values map[string]string) cost {
	total := cost{values: 1 + pathSize/pathBytesPerValue}
	if node.HasTag {
		total.tags = 1
	}
	c.spend(node.Pos, total.values)
	c.check(node.Pos, chargeText(c.budget, node.Text, values))
	if c.err != nil {
		return total
	}
	for _, item := range node.Items {
		total.add(c.chargeNode(item, pathSize+len(".[]"), values))
	}
	// The loader compares each key with each other, and would report each pair that is equal.
	c.spend(node.Pos, len(node.Fields)*len(node.Fields)/keyPairsPerValue)
	given := map[string]bool{}
	for _, f := range node.Fields {
		if given[f.Key] {
			c.refuse(f.Pos, "the key %.64q is given twice", f.Key)
		}
		given[f.Key] = true
		total.add(c.chargeNode(f.Value, pathSize+len(".")+len(f.Key), values))
	}
	return total
}
