package tree

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

func parseHCL(name string, data []byte) ([]*Node, Problems) {
	if len(data) > maxHCLSize {
		return nil, tooLarge(name, maxHCLSize)
	}
	var problems Problems
	// The lexer cannot stop midway. Checking ever longer prefixes refuses a bad file without lexing all of it.
	for checked := 0; checked < len(data); {
		checked = min(max(4*checked, 16<<10), checked+maxHCLTokens, len(data))
		if pos, err := checkTokens(name, data[:checked]); err != nil {
			problems.Errorf(pos, "", "%v", err)
			return nil, problems
		}
	}
	file, diagnostics := hclsyntax.ParseConfig(data, name, hcl.InitialPos)
	for _, d := range diagnostics {
		pos := Pos{name, 1, 1}
		if d.Subject != nil {
			pos = hclPos(*d.Subject)
		}
		problems.Errorf(pos, "", "HCL syntax: %s: %s", d.Summary, d.Detail)
	}
	body, ok := file.Body.(*hclsyntax.Body)
	if !ok || problems != nil {
		return nil, problems
	}
	return []*Node{hclBody(body, Pos{name, 1, 1})}, nil
}

func hclBody(body *hclsyntax.Body, pos Pos) *Node {
	node := &Node{Kind: Object, Pos: pos}
	for name, attribute := range body.Attributes {
		node.Fields = append(node.Fields, Field{name, hclPos(attribute.NameRange), hclValue(attribute.Expr)})
	}
	for _, block := range body.Blocks {
		pos := hclPos(block.TypeRange)
		value := hclBody(block.Body, pos)
		for i, label := range slices.Backward(block.Labels) {
			value = &Node{Kind: Object, Pos: pos, Fields: []Field{{label, hclPos(block.LabelRanges[i]), value}}}
		}
		value.IsBlock = true
		node.Fields = append(node.Fields, Field{block.Type, pos, value})
	}
	slices.SortFunc(node.Fields, func(a, b Field) int { return cmp.Or(a.Pos.Line-b.Pos.Line, a.Pos.Column-b.Pos.Column) })
	return node
}

// hclValue takes literals only. Evaluating loops and calls would let a small file cost any amount.
func hclValue(expr hclsyntax.Expression) *Node {
	node := &Node{Kind: Expression, Pos: hclPos(expr.Range())}
	switch expr := expr.(type) {
	case *hclsyntax.TupleConsExpr:
		node.Kind = List
		for _, item := range expr.Exprs {
			node.Items = append(node.Items, hclValue(item))
		}
	case *hclsyntax.ObjectConsExpr:
		for _, item := range expr.Items {
			key := hclValue(item.KeyExpr)
			if key.Kind != Scalar {
				return node
			}
			node.Fields = append(node.Fields, Field{key.Text, key.Pos, hclValue(item.ValueExpr)})
		}
		node.Kind = Object
	case *hclsyntax.ObjectConsKeyExpr:
		if word := hcl.ExprAsKeyword(expr.Wrapped); word != "" {
			return NewScalar(node.Pos, word)
		}
		return hclValue(expr.Wrapped)
	case *hclsyntax.UnaryOpExpr:
		if operand := hclValue(expr.Val); expr.Op == hclsyntax.OpNegate && operand.Kind == Scalar {
			return NewScalar(node.Pos, "-"+operand.Text)
		}
	case *hclsyntax.ScopeTraversalExpr:
		if attribute, ok := expr.Traversal[len(expr.Traversal)-1].(hcl.TraverseAttr); ok && len(expr.Traversal) == 2 {
			node.Text = expr.Traversal.RootName() + "." + attribute.Name
		}
	case *hclsyntax.TemplateWrapExpr:
		return hclValue(expr.Wrapped)
	case *hclsyntax.TemplateExpr:
		return hclTemplate(expr, node)
	case *hclsyntax.LiteralValueExpr:
		node.Kind, node.Text = hclLiteral(expr.Val)
	}
	return node
}

func hclTemplate(template *hclsyntax.TemplateExpr, unresolved *Node) *Node {
	var text []byte
	for _, part := range template.Parts {
		piece := hclValue(part)
		if piece.Kind != Scalar {
			return unresolved
		}
		text = append(text, piece.Text...)
	}
	return NewScalar(unresolved.Pos, string(text))
}

func hclLiteral(value cty.Value) (Kind, string) {
	if value.IsNull() {
		return Null, ""
	}
	if value.Type() == cty.Number {
		// Writing out 1e-999 digit by digit is slow.
		const largestExponent = 128
		if exponent := value.AsBigFloat().MantExp(nil); exponent > largestExponent || exponent < -largestExponent {
			return Scalar, "a number out of range"
		}
		// At the parser's own precision of 512 bits, finding the shortest spelling takes ten times as long.
		const precision = 100
		return Scalar, new(big.Float).SetPrec(precision).Set(value.AsBigFloat()).Text('f', -1)
	}
	text, err := convert.Convert(value, cty.String)
	if err != nil || !text.IsKnown() {
		return Expression, ""
	}
	return Scalar, text.AsString()
}

func hclPos(r hcl.Range) Pos { return Pos{r.Filename, r.Start.Line, r.Start.Column} }
