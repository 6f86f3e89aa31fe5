package prometheus

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// ErrPartial means that a server could not use some of its data, and answered with the rest.
	ErrPartial = errors.New("the result may be partial")
	// ErrDamaged means that a reply claims success, and is not what the API sends.
	ErrDamaged = errors.New("the reply is not one of the Prometheus API")
)

func damaged(how string) error { return fmt.Errorf("%w: %s", ErrDamaged, how) }

// reply is the envelope around the data of every route.
type reply struct {
	Status    string          `json:"status"`
	Data      json.RawMessage `json:"data"`
	ErrorType string          `json:"errorType"`
	Error     string          `json:"error"`
	// Warnings are how Prometheus, Thanos and Mimir tell of a partial result. VictoriaMetrics sets IsPartial.
	Warnings  []string `json:"warnings"`
	IsPartial bool     `json:"isPartial"`
}

// decodeReply fills in data. It does so for a partial result too, and then returns [ErrPartial].
func decodeReply(body []byte, data any) error {
	var r reply
	switch err := json.Unmarshal(body, &r); {
	case err != nil:
		return damaged(fmt.Sprintf("check the URL, and any proxy or login page before the server (%v)", err))
	case r.Status == "error" || r.Error != "":
		return r.failure()
	case r.Status != "success":
		return damaged("it has no status of success")
	}
	if err := decodeField("data", r.Data, data); err != nil {
		return err
	}
	if r.IsPartial {
		return fmt.Errorf("%w: the server says isPartial, so some of its storage nodes did not answer", ErrPartial)
	}
	if warnings := slices.DeleteFunc(r.Warnings, harmless.MatchString); len(warnings) > 0 {
		// Their order changes from reply to reply.
		slices.Sort(warnings)
		return fmt.Errorf("%w: %s", ErrPartial, strings.Join(warnings, "; "))
	}
	return nil
}

// decodeField refuses a field that is missing or null, which would otherwise read as an empty result.
func decodeField(name string, field json.RawMessage, value any) error {
	if len(field) == 0 || string(field) == "null" {
		return damaged("it has no " + name)
	}
	if err := json.Unmarshal(field, value); err != nil {
		return damaged(err.Error())
	}
	return nil
}

func (r reply) failure() error {
	return fmt.Errorf("%s: %s", cmp.Or(r.ErrorType, "error"), cmp.Or(r.Error, "the server gives no reason"))
}

// harmless matches the PromQL warnings that leave the result complete. Other warnings mean that the engine
// dropped some series, such as a bucket with a bad bound, or floats that are mixed with histograms.
var harmless = regexp.MustCompile(`^(PromQL info:|\d+ more info annotations omitted|PromQL warning: (` + strings.Join([]string{
	"conflicting counter resets",
	"quantile value should be between",
	"ratio value should be between",
	"sort is ineffective",
	"this native histogram metric is not a",
}, "|") + `))`)
