package quantity

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"hpad/internal/text"
	"hpad/internal/tree"
	"hpad/scaler"
)

var (
	inBytes      = regexp.MustCompile(`^([\d.]+) *(?i:([kmgt])(?:i?b|i)|([gt]))$`)
	inUnit       = regexp.MustCompile(`^([\d.]+) *(\pL[\pL/]*)$`)
	withGrouping = regexp.MustCompile(`^[\d.]+[, _'][\d.]`)
)

// fixFor returns advice for a text that is not a quantity, such as "write 512Mi" for "512MB".
func fixFor(written string) string {
	if at, advice := text.FindPasted(written); at >= 0 {
		return "it has " + advice
	}
	if number, isShare := strings.CutSuffix(written, "%"); isShare {
		percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if err == nil {
			return fmt.Sprintf("write a share as %.6g, and a percentage, such as a utilization, as %v", percent/100, percent)
		}
	}
	if withGrouping.MatchString(written) {
		return "write a point before the decimals and nothing between the thousands, as in 1.5 or 1500"
	}
	if match := inBytes.FindStringSubmatch(written); match != nil {
		return fmt.Sprintf("write %s%si", match[1], strings.ToUpper(match[2]+match[3]))
	}
	if match := inUnit.FindStringSubmatch(written); match != nil {
		switch number := match[1]; match[2] {
		case "K", "k":
			return "write " + number + "k"
		case "ms":
			return fmt.Sprintf("write %sm for a metric in seconds, or %[1]s for one in milliseconds", number)
		}
	}
	return "write one such as 30, 0.5, 500m, 2k or 128Mi"
}

// SlipAs finds an amount of CPU or memory that was probably written in the wrong unit, such as 500 cores for 500m.
func (q Quantity) SlipAs(resource scaler.Resource) (slip tree.Slip, found bool) {
	const (
		manyCores, tooManyCores = 64, 1024
		fewBytes, tooFewBytes   = 1_000_000, 64 << 10
	)
	amount := q.Float()
	switch number := strings.TrimRight(q.String(), "mkKMGTi"); {
	case resource == scaler.CPU && amount >= manyCores:
		if amount < 1e6 {
			number = strconv.FormatFloat(amount, 'f', -1, 64)
		}
		return tree.Slip{Message: fmt.Sprintf("is %.0f cores for each replica: for thousandths of a core, write %sm", amount, number), NeverWorks: amount > tooManyCores}, true
	case resource == scaler.Memory && amount > 0 && amount < fewBytes:
		if amount >= 1 && amount < tooFewBytes && !strings.HasSuffix(q.String(), "m") {
			number = strconv.FormatFloat(amount, 'f', -1, 64)
		}
		return tree.Slip{Message: fmt.Sprintf("is %v bytes for each replica, since a plain number is bytes and m is thousandths: write a unit, as in %sMi", amount, number), NeverWorks: amount < tooFewBytes}, true
	}
	return tree.Slip{}, false
}
