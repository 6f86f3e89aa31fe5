package tree

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Enum is a string type with a fixed set of values.
type Enum interface{ Values() []string }

// legacyUnmarshaler is how the types of Prometheus' HTTP settings read themselves.
type legacyUnmarshaler interface{ UnmarshalYAML(func(any) error) error }

func setScalar(v reflect.Value, text string) error {
	switch target := v.Addr().Interface().(type) {
	case *time.Duration:
		duration, err := time.ParseDuration(text)
		if err != nil {
			return fmt.Errorf("%q is not a duration such as 15s or 2m", text)
		}
		*target = duration
		return nil
	case Enum:
		if !slices.Contains(target.Values(), text) {
			return fmt.Errorf("unknown value %q; %s", text, Suggest(text, target.Values()))
		}
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case legacyUnmarshaler:
		err := target.UnmarshalYAML(func(into any) error { return setScalar(reflect.ValueOf(into).Elem(), text) })
		// A url.Error quotes the URL, which may hold a password.
		if _, isURL := errors.AsType[*url.Error](err); isURL {
			return errors.New("is not a URL")
		}
		return err
	}
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		value, err := strconv.ParseBool(text)
		if err != nil {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		v.SetBool(value)
	case v.CanInt():
		return setInt(v, text)
	case v.CanFloat():
		value, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
			return fmt.Errorf("%.64q is not a number such as 95 or 99.5", text)
		}
		v.SetFloat(value)
	default:
		return errors.New("cannot be set here")
	}
	return nil
}

func setInt(v reflect.Value, text string) error {
	value, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 32)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return fmt.Errorf("%s is out of range", text)
	case err != nil:
		return fmt.Errorf("%q is not a whole number%s", text, wholeNumberFix(text))
	case value > 7 && text[0] == '0':
		return fmt.Errorf("%s could be octal or decimal: drop the leading zero", text)
	}
	v.SetInt(value)
	return nil
}

// wholeNumberFix returns advice that names the number which was probably meant, such as 70 for "70%". It may return "".
func wholeNumberFix(text string) string {
	if number, isShare := strings.CutSuffix(text, "%"); isShare {
		return ": leave out the percent sign, as in " + strings.TrimSpace(number)
	}
	if duration, err := time.ParseDuration(text); err == nil && strings.HasSuffix(text, "s") && duration%time.Second == 0 {
		return fmt.Sprintf(": leave out the unit, as in %d", duration/time.Second)
	}
	if share, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64); err == nil && share > 0 && share < 1 {
		return fmt.Sprintf(": for %.0f%%, write %.0[1]f", share*100)
	}
	return ""
}
