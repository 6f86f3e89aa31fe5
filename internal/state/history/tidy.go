package history

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	// thinStep is the stretch of an old day from which the highest, the lowest and the last values are kept.
	thinStep = 10 * time.Minute
	// closeDelay is how long after its end an hour is compressed. A sync that ended in it has been added by then.
	closeDelay = time.Minute
	// tidyPause keeps a history whose limit is far too low from being tidied without rest.
	tidyPause = 10 * time.Second
)

// Run tidies the history at the start, after each hour, and when it nears its size limit, until ctx ends.
func (s *Store) Run(ctx context.Context, log hclog.Logger) {
	for {
		dropped, err := s.Tidy(time.Now())
		if !dropped.IsZero() {
			log.Warn("the history has reached its size limit, so its oldest part is dropped", "max_size", s.settings.MaxSize.String(), "up_to", dropped)
		}
		s.tidyErr.Store(&err)
		next := spanAt(time.Now().Add(-closeDelay), time.Hour).end().Add(closeDelay)
		if err != nil {
			next = time.Now().Add(closeDelay)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(tidyPause):
		}
		select {
		case <-ctx.Done():
			return
		case <-s.tidyNow:
		case <-time.After(time.Until(next)):
		}
	}
}

func (s *Store) askForTidying() {
	select {
	case s.tidyNow <- struct{}{}:
	default:
	}
}

// Tidy removes what is past the retention, compresses and thins the rest, and then drops the oldest part of a history that is too large.
// It returns the time up to which it dropped for that last reason, if it did.
func (s *Store) Tidy(now time.Time) (dropped time.Time, err error) {
	expireErr := s.removeUpTo(now.Add(-time.Duration(s.settings.Retention)))
	compactErr := s.eachFolder(func(_ string, segments []segment) error { return compact(segments, now) })
	used, total, err := s.measure()
	if err == nil && total > s.percentOfLimit(tidyAtPercent) {
		dropped = used.cutoff(total - s.percentOfLimit(tidyToPercent))
		err = s.removeUpTo(dropped)
		_, _, measureErr := s.measure()
		err = errors.Join(err, measureErr)
	}
	return dropped, errors.Join(expireErr, compactErr, err)
}

// removeUpTo removes each segment that has ended by a time, and the folder of a target that has no other.
func (s *Store) removeUpTo(end time.Time) error {
	return s.eachFolder(func(dir string, segments []segment) error {
		remaining := len(segments)
		for _, segment := range segments {
			if segment.end().After(end) {
				continue
			}
			if err := segment.remove(); err != nil {
				return err
			}
			remaining--
		}
		if remaining == 0 {
			return os.RemoveAll(dir)
		}
		return nil
	})
}

// compact compresses a target's hours that are over, and turns the hours of each day that ended over a day ago into one thinned segment.
func compact(segments []segment, now time.Time) error {
	var errs []error
	oldHours := map[segment][]segment{}
	for _, hour := range segments {
		wholeDay := segment{hour.dir, spanAt(hour.start, day)}
		switch {
		case hour.length != time.Hour:
		case now.Sub(wholeDay.end()) >= day:
			oldHours[wholeDay] = append(oldHours[wholeDay], hour)
		case now.Sub(hour.end()) >= closeDelay && hour.isOpen():
			errs = append(errs, hour.merge(nil))
		}
	}
	for wholeDay, hours := range oldHours {
		errs = append(errs, thinInto(wholeDay, hours))
	}
	return errors.Join(errs...)
}

func thinInto(wholeDay segment, hours []segment) error {
	var text []byte
	thinned := newThinner(thinStep, everyChange, func(entry Entry) {
		line, _ := json.Marshal(entry) // it was read from JSON
		text = append(append(text, line...), '\n')
	})
	for entry, err := range entriesOf(hours) {
		if err != nil {
			return err
		}
		thinned.add(entry)
	}
	thinned.flush()
	if err := wholeDay.merge(text); err != nil {
		return err
	}
	for _, hour := range hours {
		if err := hour.remove(); err != nil {
			return err
		}
	}
	return nil
}
