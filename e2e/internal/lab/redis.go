package lab

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Redis is a server for one test, whose password is RedisPassword.
type Redis struct {
	*Daemon
	URL  string
	Port string
}

// RedisPassword is long enough to be hidden.
const RedisPassword = "open-sesame"

// OwnRedis starts one, with any more flags. The variable REDIS_SERVER can name another program than redis-server, such as Valkey's.
func OwnRedis(t testing.TB, flags ...string) *Redis {
	t.Helper()
	program := cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server")
	Require(t, program, "redis-cli")
	r := &Redis{Port: strconv.Itoa(Port())}
	r.URL = fmt.Sprintf("redis://:%s@127.0.0.1:%s/0", RedisPassword, r.Port)
	args := []string{program, "--bind", "127.0.0.1", "--port", r.Port, "--save", "", "--dir", Dir(t), "--requirepass", RedisPassword}
	r.Daemon = Start(t, nil, append(args, flags...)...)
	t.Cleanup(func() { _ = r.Stop(syscall.SIGKILL) })
	Await(t, "Redis", func() error { return r.Logged("Ready to accept connections") })
	return r
}

// Run runs commands, each of which is its words with spaces between.
func (r *Redis) Run(t testing.TB, commands ...string) {
	t.Helper()
	for _, command := range commands {
		_, err := Output([]string{"REDISCLI_AUTH=" + RedisPassword}, append([]string{"redis-cli", "-e", "-p", r.Port}, strings.Fields(command)...)...)
		Must(t, err)
	}
}
