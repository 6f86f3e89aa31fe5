package demand

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	// headRows is how many rows at the top of a file decide its layout.
	headRows = 100
	// maxColumns does not count the empty ones at the end, of which a spreadsheet can save thousands.
	maxColumns = 1000
)

// layout is where a table has its parts. Whatever is above the header is a title.
type layout struct {
	separator rune
	// timeAt is the column of the times.
	timeAt int
	// header has no cells if the table has none.
	header row
	// firstLine is the line number of the first row of values.
	firstLine int
	// aboutTimes has the texts above the values that may name the zone of the times.
	aboutTimes []label
}

// label is a text from above the values.
type label struct {
	text string
	line int
}

// findLayout finds the separator, then the column of the times, then the first row of values, and above that the header.
func findLayout(content, timeColumn string) (l layout, err error) {
	separator, head, err := findSeparator(content)
	if err != nil {
		return l, err
	}
	l.separator = separator
	if l.timeAt, err = findTimeColumn(head, timeColumn); err != nil {
		return l, err
	}
	all := slices.Clone(head)
	// A line of one cell is a title or a comment, unless that cell belongs to the column of the times.
	head = slices.DeleteFunc(head, func(r row) bool {
		isTimed := startsAsTime(r.cell(l.timeAt)) || timeName.MatchString(r.cell(l.timeAt))
		return len(r.cells) < 2 && (!isTimed || r.width < 2)
	})
	first := l.findFirstRow(head)
	if first < 0 {
		return l, errNoTimes
	}
	l.firstLine = head[first].line
	l.header = l.findHeader(head[:first])
	l.aboutTimes = l.labelsOfTimes(all)
	return l, nil
}

var errNoTimes = fmt.Errorf("none of the first %d rows has a time with its date, such as 2026-03-01 14:05:00, and a value: "+
	"if the times are there, name their column with --time-column", headRows)

// findSeparator picks the separator that gives the most rows with a time, so that a title does not decide. It also returns the first rows.
// The comma is tried last and so loses a tie, because it can be part of a number.
func findSeparator(content string) (separator rune, head []row, err error) {
	best := -1
	for _, candidate := range "\t;|," {
		rows, problem := readHead(content, candidate)
		score := 0
		for _, r := range rows {
			if r.width > 1 && slices.ContainsFunc(r.cells, func(cell string) bool { return isTime(cell) || timeName.MatchString(cell) }) {
				score++
			}
		}
		if score > best || best == 0 {
			best = score
			separator = candidate
			head = rows
			err = problem
		}
	}
	return separator, head, err
}

func readHead(content string, separator rune) (head []row, err error) {
	for r, err := range splitRows(content, separator) {
		if err != nil {
			return head, err
		}
		if len(r.cells) > maxColumns {
			return head, tooManyColumns(r)
		}
		head = append(head, r)
		if len(head) == headRows {
			break
		}
	}
	return head, nil
}

// timeName matches the usual headers of a column of times, such as _time, "@timestamp per hour" and "Date (UTC)".
var timeName = regexp.MustCompile(`(?i)^(t|day|hour)$|(^|[^a-z])((date)?time(stamp)?|date|ts|epoch|unix(time)?|zeit|datum)($|[^a-z])`)

// timeCandidate is what the first rows tell of a column that may hold the times.
type timeCandidate struct {
	at       int
	isNamed  bool
	hasDates bool
	distinct int
}

// rank prefers times that change, unlike the time of an export. Next it prefers dates, because a large number may also be a count of bytes.
func (c timeCandidate) rank() (rank int) {
	for _, has := range []bool{c.distinct > 1, c.hasDates, c.isNamed} {
		rank *= 2
		if has {
			rank++
		}
	}
	return rank
}

func findTimeColumn(head []row, name string) (int, error) {
	width := 0
	for _, r := range head {
		width = max(width, len(r.cells))
	}
	var candidates []timeCandidate
	for i := range width {
		isAsked := strings.EqualFold(name, unnamed(i)) || slices.ContainsFunc(head, func(r row) bool { return strings.EqualFold(name, r.cell(i)) })
		if c := examineTimes(head, i); (name == "" && c.distinct > 0) || (name != "" && isAsked) {
			candidates = append(candidates, c)
		}
	}
	if len(candidates) == 0 && name != "" {
		return 0, fmt.Errorf("no column is named %.60q: check --time-column, and that the file is saved as UTF-8", name)
	}
	if len(candidates) == 0 {
		return 0, explainNoTimes(head)
	}
	slices.SortStableFunc(candidates, func(a, b timeCandidate) int { return cmp.Compare(b.rank(), a.rank()) })
	best := candidates[0]
	for _, other := range candidates[1:] {
		switch {
		case other.rank() < best.rank():
		case !best.hasDates && !best.isNamed && !isTime(head[0].cell(best.at)):
			return 0, fmt.Errorf("columns %d and %d may both hold Unix times: name the right one with --time-column", best.at+1, other.at+1)
		case other.distinct > best.distinct:
			best = other
		}
	}
	return best.at, nil
}

func examineTimes(head []row, at int) timeCandidate {
	c := timeCandidate{at: at}
	times := map[string]bool{}
	var dates, others int
	for _, r := range head {
		switch cell := r.cell(at); {
		case isDate(cell):
			times[cell] = true
			dates++
		// Ordinary values often lie in the range of a spreadsheet's day numbers, so those count only under a time's header.
		case isTime(cell) && (c.isNamed || !isSerialDay(cell)):
			times[cell] = true
			others++
		case timeName.MatchString(cell):
			c.isNamed = true
		}
	}
	// A few dates among the notes or in a title do not make a column of times.
	if c.isNamed || 4*(dates+others) >= len(head) {
		c.hasDates = dates > others
		c.distinct = len(times)
	}
	return c
}

// explainNoTimes quotes the cell below a header such as "time", if there is one.
func explainNoTimes(head []row) error {
	for i := len(head) - 2; i >= 0; i-- {
		at := slices.IndexFunc(head[i].cells, timeName.MatchString)
		if below := head[i+1]; at >= 0 && len(below.cells) > 1 {
			return cellError(below.line, below.cell(at), notATime)
		}
	}
	return errNoTimes
}

// findFirstRow returns -1 if no row has a time. A title can have a time and a number too, but no such row right below it.
func (l layout) findFirstRow(head []row) int {
	isTimed := func(r row) bool { return startsAsTime(r.cell(l.timeAt)) }
	hasNumber := func(r row) bool {
		return slices.ContainsFunc(r.cells, func(cell string) bool { return cell != r.cell(l.timeAt) && isNumber(cell) })
	}
	first := slices.IndexFunc(head, isTimed)
	for i := 0; i+1 < len(head); i++ {
		if isTimed(head[i]) && hasNumber(head[i]) && isTimed(head[i+1]) {
			first = i
			break
		}
	}
	// The rows above may lack their value or have a damaged time. They are still rows of values, and must not become the header.
	for ; first > 0; first-- {
		above := head[first-1]
		isDamaged := first > 1 && hasNumber(above) && !timeName.MatchString(above.cell(l.timeAt))
		if !isTimed(above) && !isDamaged {
			break
		}
	}
	return first
}

// findHeader takes the last of the rows above the values, or the one before it if that last is a row of units.
func (l layout) findHeader(above []row) row {
	if len(above) == 0 {
		return row{}
	}
	last := above[len(above)-1]
	if len(above) == 1 || timeName.MatchString(last.cell(l.timeAt)) {
		return last
	}
	before := above[len(above)-2]
	if timeName.MatchString(before.cell(l.timeAt)) && before.line == last.line-1 && len(before.cells) >= len(last.cells) {
		return before
	}
	return last
}

// zoneTitle matches a title such as "Time zone: UTC" or "All times are in UTC".
var zoneTitle = regexp.MustCompile(`(?i)time.?zone|zeitzone|times (are|in) `)

// labelsOfTimes returns the header of the times, the unit below it, and any title that speaks of their zone.
func (l layout) labelsOfTimes(head []row) (labels []label) {
	for _, r := range head {
		switch whole := strings.Join(r.cells, " "); {
		case r.line >= l.firstLine:
		case l.header.line > 0 && r.line >= l.header.line:
			labels = append(labels, label{r.cell(l.timeAt), r.line})
		case zoneTitle.MatchString(whole):
			labels = append(labels, label{whole, r.line})
		}
	}
	return labels
}
