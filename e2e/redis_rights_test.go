//go:build e2e

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"hpad/e2e/internal/lab"
)

func TestRedisIsReadByAReadOnlyUser(t *testing.T) {
	t.Parallel()
	server := lab.OwnRedis(t)
	server.Run(t, "RPUSH jobs:list a b", "HSET jobs:hash a 1", "RPUSH other a", "XGROUP CREATE jobs:stream g 0 MKSTREAM",
		"XADD jobs:stream 1 a 1", "XADD jobs:stream 2 a 1", "XADD jobs:stream 3 a 1", "XREADGROUP GROUP g one COUNT 1 STREAMS jobs:stream >", "XDEL jobs:stream 2")
	readAs := func(rights string) func(...string) string {
		server.Run(t, "ACL SETUSER reader reset on >reader-password "+rights)
		return redisReader(t, strings.Replace(server.URL, ":"+lab.RedisPassword, "reader:reader-password", 1), "g")
	}
	for _, rights := range []string{"~* +@read", "~* +@read +@connection", "~jobs:* +@read", "~* +@read -xpending"} {
		read := readAs(rights)
		equal(t, rights, read("jobs:*", "jobs:missing"), "5")
		equal(t, rights+", on the same connection", read("jobs:*"), "5")
		server.Run(t, "CLIENT KILL USER reader")
		equal(t, rights+", after the connection was lost", read("jobs:*"), "5")
	}
	mentions(t, readAs("~jobs:* +@read")("jobs:*", "other"), `"other"`, "NOPERM")
	mentions(t, readAs("~* +@read -hlen")("jobs:*"), "HLEN", "NOPERM")
	mentions(t, readAs("~* +@read -xrange")("jobs:*"), `"jobs:stream"`, "NOPERM")
}

func TestARedisReplicaIsReadAndDoubtedOnceItIsCutOff(t *testing.T) {
	t.Parallel()
	primary := lab.OwnRedis(t, "--repl-diskless-sync", "no")
	primary.Run(t, "XGROUP CREATE s g 0 MKSTREAM", "XADD s 1 a 1", "XADD s 2 a 1", "XADD s 3 a 1", "XREADGROUP GROUP g one COUNT 1 STREAMS s >")
	replica := lab.OwnRedis(t, "--replicaof", "127.0.0.1", primary.Port, "--masterauth", lab.RedisPassword)
	read := redisReader(t, replica.URL, "g")
	awaitEqual(t, "the backlog", func() string { return read("s") }, "3")
	primary.Run(t, "XREADGROUP GROUP g one COUNT 1 STREAMS s >", "XACK s g 1 2")
	awaitEqual(t, "the backlog", func() string { return read("s") }, "1")
	_ = primary.Stop(syscall.SIGKILL)
	awaitEqual(t, "the doubt", func() bool { return strings.Contains(read("s"), "not connected to its primary") }, true)
}

func TestRedisMissesNoJobThatMovesBetweenKeys(t *testing.T) {
	t.Parallel()
	server := lab.OwnRedis(t)
	conn := dialRedis(t, server)
	// The keys in between make the pipeline so long that the server does other work in the middle of it.
	keys := []string{"a", "z"}
	for i := range 300 {
		keys = append(keys, fmt.Sprintf("m%0200d", i))
	}
	read := redisReader(t, server.URL, "")
	const jobs = 100_000
	_, err := conn.Do("EVAL", "for i = 1, ARGV[1] do redis.call('RPUSH', KEYS[1], i) end", 1, "z", jobs)
	lab.Must(t, err)

	var mover sync.WaitGroup
	done := make(chan struct{})
	defer mover.Wait()
	defer close(done)
	mover.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				if _, err := conn.Do("RPOPLPUSH", "z", "a"); err != nil {
					t.Error(err)
					return
				}
			}
		}
	})
	for range 10 {
		got := read(keys...)
		if count, _ := strconv.Atoi(got); count < jobs {
			t.Fatalf("got %s of %d jobs", got, jobs)
		}
	}
}
