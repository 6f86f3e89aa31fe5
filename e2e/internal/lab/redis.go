package lab

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Redis is a server for one test, whose password is RedisPassword.
type Redis struct {
	*Daemon
	URL  string
	port string
}

// RedisPassword is long enough to be hidden.
const RedisPassword = "open-sesame"

// OwnRedis starts one, with any more flags.
func OwnRedis(t testing.TB, flags ...string) *Redis {
	t.Helper()
	Require(t, "redis-server", "redis-cli")
	r := &Redis{port: strconv.Itoa(Port())}
	r.URL = fmt.Sprintf("redis://:%s@127.0.0.1:%s/0", RedisPassword, r.port)
	args := []string{"redis-server", "--bind", "127.0.0.1", "--port", r.port, "--save", "", "--dir", Dir(t), "--requirepass", RedisPassword}
	r.Daemon = Start(t, nil, append(args, flags...)...)
	t.Cleanup(func() { _ = r.Stop(syscall.SIGKILL) })
	Await(t, "Redis", func() error { return r.Logged("Ready to accept connections") })
	return r
}

// Run runs commands, each of which is its words with spaces between.
func (r *Redis) Run(t testing.TB, commands ...string) {
	t.Helper()
	for _, command := range commands {
		_, err := Output([]string{"REDISCLI_AUTH=" + RedisPassword}, append([]string{"redis-cli", "-e", "-p", r.port}, strings.Fields(command)...)...)
		Must(t, err)
	}
}
