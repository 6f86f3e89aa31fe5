package process

import (
	"io"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// guardScript leads each process group, and reads a pipe that only the agent holds open. However
// the agent ends, the kernel closes the pipe, and the guard stops the group as the agent would have.
// Pdeathsig would reach only the direct child, and only on Linux.
const guardScript = `trap '' HUP INT QUIT TERM USR1 USR2; read -r _; kill -s "$1" 0; sleep "$2"; kill -s KILL 0`

// group is one run of a command, with whatever that starts.
type group struct {
	config  *Config
	guard   *exec.Cmd
	command *exec.Cmd
	// lifeline is the guard's pipe. It must stay referenced, or the collector would close it.
	lifeline io.Closer
	exited   chan struct{}
}

func startGroup(config *Config, index, port int, output *os.File) (*group, error) {
	g := &group{config: config, exited: make(chan struct{})}
	grace := strconv.Itoa(int(math.Ceil(config.StopTimeout.Seconds())))
	// Its name avoids ours, so that a pkill of the agent spares it.
	g.guard = exec.Command("/bin/sh", "-c", guardScript, "replica-guard", strings.TrimPrefix(string(config.StopSignal), "SIG"), grace)
	g.guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var err error
	if g.lifeline, err = g.guard.StdinPipe(); err != nil {
		return nil, err
	}
	if err := g.guard.Start(); err != nil {
		return nil, err
	}

	args, env := config.forReplica(index, port)
	g.command = exec.Command(args[0], args[1:]...)
	g.command.Dir, g.command.Env = config.Dir, env
	g.command.Stdout, g.command.Stderr = output, output
	g.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.id()}
	if err := g.command.Start(); err != nil {
		g.kill()
		return nil, err
	}
	go func() {
		_ = g.command.Wait() // ProcessState has the result
		close(g.exited)
	}()
	return g, nil
}

// id cannot come to mean another group until the guard has been waited for.
func (g *group) id() int { return g.guard.Process.Pid }

// end stops the whole group, and reports whether it had to kill any of it.
func (g *group) end() (forced bool) {
	_ = unix.Kill(-g.id(), unix.SignalNum(string(g.config.StopSignal))) // the kill below is the safeguard
	// A wrapper script may exit at once, while the server that it started is still draining.
	for deadline := time.Now().Add(g.config.StopTimeout); !forced && g.occupied(); forced = time.Now().After(deadline) {
		time.Sleep(50 * time.Millisecond)
	}
	forced = forced && g.occupied()
	g.kill()
	<-g.exited
	return forced
}

func (g *group) occupied() bool {
	used, err := Usage(g.id())
	return err != nil || used.Processes > 0
}

// kill's errors say only that the processes are gone, or were killed.
func (g *group) kill() {
	_ = unix.Kill(-g.id(), unix.SIGKILL)
	if g.command.Process != nil {
		_ = g.command.Process.Kill() // it may have left the group
	}
	_ = g.guard.Wait()
}
