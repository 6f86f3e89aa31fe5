package tree

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

var longExponent = regexp.MustCompile(`[eE][-+]?\d{4}`)

// checkTokens finds what would exhaust the parser's stack, time or memory.
func checkTokens(name string, data []byte) (Pos, error) {
	tokens, _ := hclsyntax.LexConfig(data, name, hcl.InitialPos) // the parser reports the errors
	var depth hclDepth
	var copyCost hclCopyCost
	for i, token := range tokens {
		switch {
		case depth.after(token) > maxDepth:
			return hclPos(token.Range), errTooDeep
		case token.Type == hclsyntax.TokenNumberLit && len(token.Bytes) > maxDigits:
			return hclPos(token.Range), fmt.Errorf("this number is longer than the limit of %d digits", maxDigits)
		case token.Type == hclsyntax.TokenNumberLit && longExponent.Match(token.Bytes):
			return hclPos(token.Range), errors.New("this number is out of range")
		case copyCost.after(token) > maxHCLJoined:
			return hclPos(token.Range), errors.New("the strings and heredocs are past their limit, which is about 7,000 lines in one: keep such a text in a file of its own")
		case i == maxHCLTokens:
			return hclPos(token.Range), fmt.Errorf("has more than the limit of %d tokens: split it into several files", maxHCLTokens)
		}
	}
	return Pos{}, nil
}

// hclCopyCost counts the bytes that the parser would copy. For each line of a heredoc or piece of a string, the parser copies all earlier ones.
type hclCopyCost struct {
	// open has the size so far of each string that the token is in.
	open   []int64
	copied int64
}

func (j *hclCopyCost) after(token hclsyntax.Token) int64 {
	// The parser also moves its list of the pieces.
	const perPiece = 32
	switch last := len(j.open) - 1; {
	case token.Type == hclsyntax.TokenOQuote, token.Type == hclsyntax.TokenOHeredoc:
		j.open = append(j.open, 0)
	case last < 0:
	case token.Type == hclsyntax.TokenCQuote, token.Type == hclsyntax.TokenCHeredoc:
		j.open = j.open[:last]
	case token.Type == hclsyntax.TokenQuotedLit, token.Type == hclsyntax.TokenStringLit:
		j.open[last] += perPiece + int64(len(token.Bytes))
		j.copied += j.open[last]
	}
	return j.copied
}

// hclDepth tracks how deeply the parser would recurse at each token.
type hclDepth struct {
	brackets, directives int
	// links counts the operators of one expression. Each is a level of the parser's tree.
	links int
	last  hclsyntax.TokenType
}

func (d *hclDepth) after(token hclsyntax.Token) int {
	switch token.Type {
	case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
		d.brackets++
	case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
		d.brackets = max(d.brackets-1, 0)
	case hclsyntax.TokenMinus, hclsyntax.TokenBang, hclsyntax.TokenQuestion, hclsyntax.TokenStar:
		d.links++
	case hclsyntax.TokenComma, hclsyntax.TokenEqual:
		d.links = 0
	case hclsyntax.TokenIdent:
		if d.last == hclsyntax.TokenTemplateControl {
			d.directives = max(d.directives+directiveLevels[string(token.Bytes)], 0)
		}
	}
	d.last = token.Type
	return d.brackets + d.directives + d.links
}

// directiveLevels has what each directive of a template, such as %{if x}, adds to the depth.
var directiveLevels = map[string]int{"if": 1, "for": 1, "endif": -1, "endfor": -1}
