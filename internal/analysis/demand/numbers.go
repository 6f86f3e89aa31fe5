package demand

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"hpad/internal/quantity"
)

// DecimalMark says what starts the fraction of a number. The zero value leaves it to the other rows.
type DecimalMark string

// The two decimal marks. The other of the two then separates thousands.
const (
	Point DecimalMark = "point"
	Comma DecimalMark = "comma"
)

var withPoint, withComma = numberFormat(".", ","), numberFormat(",", ".")

func (c CSV) readNumbers(t *table, from *column) ([]float64, error) {
	formats := []cellFormat[float64]{withPoint, withComma}
	switch {
	case c.DecimalMark == Comma:
		formats = formats[1:]
	// A file with decimal commas either has another separator, or has a comma inside some cell.
	case c.DecimalMark == Point, t.separator == ',' && !strings.Contains(from.text.String(), ","):
		formats = formats[:1]
	}
	values, row, ok := readColumn(from, formats, func(a, b float64) bool { return a == b || math.IsNaN(a) })
	switch {
	case ok:
		return values, nil
	case values == nil:
		return nil, t.errorAt(from, row, "is not a number of 0 or more like those above it: "+
			"export values with no unit (in Grafana, turn off \"Formatted data\"), or choose another column with --column")
	case t.separator == ',' && !hasDottedDates(t):
		// Kibana and Excel write "1,234" between commas only for thousands.
		t.note(fmt.Sprintf("A number such as %.20q is read as %g: if that is a decimal comma, add --decimal-mark comma.", from.cell(row), values[row]))
		return values, nil
	}
	return nil, t.errorAt(from, row, "may have a decimal mark or a separator of thousands, and no other row tells: "+
		"say which with --decimal-mark point or --decimal-mark comma")
}

// isGap reports whether a cell is one of the placeholders that tools write for a missing value.
func isGap(cell string) bool {
	gaps := []string{"", "-", "–", "—", "nan", "null", "(null)", "(empty)", "none", "n/a", "na", "#n/a", "#nv", "undefined", "no data"}
	return slices.Contains(gaps, strings.ToLower(cell))
}

func isNumber(cell string) bool {
	value, ok := withPoint(cell)
	if !ok {
		value, ok = withComma(cell)
	}
	return ok && !math.IsNaN(value)
}

// numberFormat parses numbers with the given marks. It also accepts a quantity such as 250m, and spaces or apostrophes between thousands.
// In a file that is not UTF-8, those separators arrive as U+FFFD.
func numberFormat(decimal, thousands string) cellFormat[float64] {
	const longest = 64
	form := regexp.MustCompile(fmt.Sprintf(`^\+?(\d*|[1-9]\d{0,2}([%s '’\x{a0}\x{202f}\x{fffd}]\d{3})+)([%s]\d*)?([eE][-+]?\d+|[mkMG]|[KMG]i)?$`, thousands, decimal))
	plain := strings.NewReplacer(thousands, "", " ", "", "'", "", "’", "", "\u00a0", "", "\u202f", "", "\ufffd", "", decimal, ".")
	simple := "0123456789" + decimal
	return func(cell string) (float64, bool) {
		switch {
		case len(cell) > longest:
			return 0, false
		case cell != "" && strings.Trim(cell, simple) == "":
			// Nearly all cells are plain digits, and skip the slow regular expression.
			value, err := strconv.ParseFloat(strings.Replace(cell, decimal, ".", 1), 64)
			return value, err == nil
		case isGap(cell):
			return math.NaN(), true
		case !form.MatchString(cell) || !strings.ContainsAny(cell, "0123456789"):
			return 0, false
		}
		if value, err := strconv.ParseFloat(plain.Replace(cell), 64); err == nil {
			return value, true
		}
		amount, err := quantity.Parse(plain.Replace(cell))
		return amount.Float(), err == nil
	}
}
