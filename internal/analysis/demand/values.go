package demand

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"hpad/internal/text"
)

// readValues returns a series for each column of numbers, or for the one column that was asked for.
func (c CSV) readValues(t *table) (all []Series, err error) {
	// Once a metric has a column of its name, no other column can stand in for it, so errors in the others are ignored.
	hasWanted := slices.ContainsFunc(t.columns, func(col *column) bool { return c.wants(col.name) })
	for i, col := range t.columns {
		isWanted := c.wants(col.name)
		if !isWanted && (c.Column != "" || !col.holdsAmounts() || (i < t.timeAt && col.isRowNumber())) {
			continue
		}
		if isWanted && slices.ContainsFunc(all, func(s Series) bool { return strings.EqualFold(s.Name, col.name) }) {
			return nil, fmt.Errorf("two columns are named %.60q: the demand is that of all replicas, so add them up", col.name)
		}
		values, err := c.readNumbers(t, col)
		if err == nil {
			all = append(all, Series{col.name, values})
		} else if isWanted || !hasWanted {
			return nil, err
		}
	}
	if all == nil && c.Column != "" {
		return nil, fmt.Errorf("no column of values is named %.60q: the header has %s", c.Column, ListNames(t.header.cells))
	}
	if all == nil {
		return nil, errors.New("there is no column of numbers beside the times: name the one with the demand with --column")
	}
	return all, nil
}

func (c CSV) wantedNames() []string {
	if c.Column != "" {
		return []string{c.Column}
	}
	return c.Metrics
}

func (c CSV) wants(name string) bool {
	return slices.ContainsFunc(c.wantedNames(), func(wanted string) bool { return strings.EqualFold(wanted, name) })
}

// ListNames quotes names from a file for a message, and cuts a long list short.
func ListNames(names []string) string { return text.Clip(fmt.Sprintf("%.60q", names), 500) }

var (
	noteName = regexp.MustCompile(`(?i)^(notes?|comments?|remarks?|annotations?|description)$`)
	// amountWithUnit matches what is meant as a value though it is not read as one, such as -1, 35% and 1.2 K req/s.
	amountWithUnit = regexp.MustCompile(`(?i)^[-−+$€£]?[\d ,']*\.?[\d,]*\d ?([kmgt]i?|mil)? ?(%|b|bytes|[mµn]?s|min|cores?|reqs?|[a-z]{1,3}ps|\S+/\S+)?$`)
)

// holdsAmounts reports whether a column holds values, and not notes or host names. It samples up to 1,000 cells.
// Amounts with a unit count as values, so that such a column is refused and not silently replaced by another.
// They count only if most cells are filled, because a note may be "5 min".
func (c *column) holdsAmounts() bool {
	var filled []int
	for row := range c.ends {
		if !isGap(c.cell(row)) {
			filled = append(filled, row)
		}
	}
	var seen, numbers, withUnit int
	for i := 0; i < len(filled); i += len(filled)/1000 + 1 {
		seen++
		if cell := c.cell(filled[i]); isNumber(cell) {
			numbers++
		} else if len(cell) <= 40 && amountWithUnit.MatchString(cell) {
			withUnit++
		}
	}
	if 2*len(filled) > len(c.ends) {
		numbers += withUnit
	}
	return numbers > 0 && 2*numbers >= seen && !noteName.MatchString(c.name)
}

// isRowNumber reports whether the column holds the row numbers that pandas and R write.
func (c *column) isRowNumber() bool {
	first, err := strconv.Atoi(c.cell(0))
	if err != nil || first > 1 || !counterName.MatchString(c.name) {
		return false
	}
	last := len(c.ends) - 1
	return c.cell(last) == strconv.Itoa(first+last)
}

var counterName = regexp.MustCompile(`(?i)^(column 1|#|id|index|row|no\.?|nr\.?)$`)

// checkLostLetters refuses a header in which a name that is looked for may have lost letters, as größe does when saved as Windows-1252.
func (c CSV) checkLostLetters(t *table) error {
	onlyASCII := func(name string) string {
		return strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }), "")
	}
	for _, name := range t.header.cells {
		if !strings.ContainsRune(name, unicode.ReplacementChar) {
			continue
		}
		for _, wanted := range c.wantedNames() {
			if strings.EqualFold(onlyASCII(name), onlyASCII(wanted)) {
				return cellError(t.header.line, name, fmt.Sprintf("has letters that are not UTF-8, and may mean %.60q: save the file as UTF-8", wanted))
			}
		}
	}
	return nil
}
