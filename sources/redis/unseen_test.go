package redis

import "testing"

func TestOnlyASlipOfTheHandIsTakenForTheSameQueue(t *testing.T) {
	for _, c := range []struct {
		pattern, key   string
		isNear, isTypo bool
	}{
		{"job", "jobs", true, true},
		{"jbos", "jobs", true, true},
		{"queue:edfault", "queue:default", true, true},
		{"Queue_Mail", "queue:mail", true, true},
		{"qeue:*", "queue:mail", true, true},
		{"*:Work", "host:1:work", true, true},
		{"jobs-a", "jobs-b", true, false},
		{"jobs", "jobs-b", true, false},
		{"jobs", "jobs2", true, false},
		{"shard:12", "shard:21", true, false},
		{"mail", "sessions", false, false},
		{"*:work", "celery", false, false},
	} {
		key, isTypo := nearest(c.pattern, []string{"other", c.key})
		if (key == c.key) != c.isNear || isTypo != c.isTypo {
			t.Errorf("%+v: got %q and %v", c, key, isTypo)
		}
	}
}
