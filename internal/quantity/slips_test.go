package quantity_test

import (
	"fmt"
	"strings"
	"testing"

	"hpad/internal/quantity"
	"hpad/scaler"
)

func TestWhatIsNoQuantityGetsItsFix(t *testing.T) {
	for written, want := range map[string]string{
		"512MB": "write 512Mi", "512mb": "write 512Mi", "512mi": "write 512Mi", "1.5 GiB": "write 1.5Gi", "2g": "write 2Gi",
		"2K": "write 2k", "250ms": "write 250m for a metric in seconds", "10%": "write a share as 0.1",
		"1,5": "as in 1.5 or 1500", "1 000": "as in 1.5 or 1500",
		"“5”": "curly quote", "5\u200b": "invisible", "512\u00a0Mi": "no-break", "many": "such as 30",
	} {
		if _, err := quantity.Parse(written); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", written, err, want)
		}
	}
}

func TestAnAmountInTheWrongUnitIsASlip(t *testing.T) {
	for _, c := range []struct {
		resource     scaler.Resource
		written, fix string
		futile       bool
	}{
		{scaler.Memory, "500m", "500Mi", true},
		{scaler.Memory, "512", "512Mi", true},
		{scaler.Memory, "2000m", "Mi", true},
		{scaler.Memory, "512Ki", "512Mi", false},
		{scaler.Memory, "1288490188800m", "", false}, // 1.2Gi, as kubectl prints it
		{scaler.Memory, "1M", "", false},
		{scaler.CPU, "500M", "write 500m", true},
		{scaler.CPU, "500Mi", "write 500m", true},
		{scaler.CPU, "2000", "write 2000m", true},
		{scaler.CPU, "500", "write 500m", false},
		{scaler.CPU, "16", "", false},
	} {
		amount, err := quantity.Parse(c.written)
		slip, found := amount.SlipAs(c.resource)
		if err != nil || found != (c.fix != "") || slip.NeverWorks != c.futile || !strings.HasSuffix(slip.Message, c.fix) {
			t.Errorf("%s of %s: got %+v and %v", c.written, c.resource, slip, err)
		}
	}
}
