package process

import (
	"crypto/rand"
	"fmt"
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

// guardScript runs beside each process group, and reads a pipe that only the agent holds open. However
// the agent ends, the kernel closes the pipe, and the guard stops the group as the agent would have.
// Pdeathsig would reach only the direct child, and only on Linux.
//
// An agent can die after it has started the command, and before it has named the group. The guard then looks
// for the first process with the group's mark in its environment, where there is a /proc to look in.
const guardScript = `trap '' HUP INT QUIT TERM
if read -r group; then
	read -r _
else
	sleep 1
	group=$(grep -lsF "$3" /proc/[0-9]*/environ | cut -d/ -f3 | sort -n | head -n 1)
	[ -n "$group" ] || exit
fi
kill -s "$1" -- "-$group"
left=$2
while [ $((left -= 1)) -ge 0 ]; do sleep 1; kill -s 0 -- "-$group" || exit; done
kill -s KILL -- "-$group"`

// group is the process group of one run of a command, which includes the command's children.
type group struct {
	config  *Config
	guard   *exec.Cmd
	command *exec.Cmd
	// guardPipe must stay referenced, or the garbage collector would close it and the guard would stop the group.
	guardPipe io.WriteCloser
	exited    chan struct{}
	// mark is an entry of the environment that no other group has.
	mark string
}

func newGroup(config *Config) *group {
	return &group{config: config, exited: make(chan struct{}), mark: "HPAD_RUN=" + rand.Text()}
}

func startGroup(config *Config, index, port int, output, indexLock *os.File) (*group, error) {
	// Starting in a folder that is missing fails with an error that blames the program.
	if _, err := os.Stat(config.Dir); config.Dir != "" && err != nil {
		return nil, fmt.Errorf("its dir: %w", err)
	}
	g := newGroup(config)
	if err := g.startGuard(indexLock); err != nil {
		return nil, err
	}
	if err := g.startCommand(index, port, output); err != nil {
		g.stopGuard()
		return nil, err
	}
	if _, err := fmt.Fprintln(g.guardPipe, g.id()); err != nil {
		g.stop()
		return nil, fmt.Errorf("its guard has ended: %w", err)
	}
	return g, nil
}

func (g *group) startCommand(index, port int, output *os.File) error {
	args, env := g.config.forReplica(index, port)
	g.command = exec.Command(args[0], args[1:]...)
	g.command.Dir = g.config.Dir
	g.command.Env = append(env, g.mark) //nolint:gocritic // env is not used again
	g.command.Stdout = output
	g.command.Stderr = output
	// The command leads its group, so a program that makes itself a group leader, as timeout does, stays in the group.
	g.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := g.command.Start(); err != nil {
		return err
	}
	go func() {
		_ = g.command.Wait() // ProcessState has the result
		close(g.exited)
	}()
	return nil
}

func (g *group) startGuard(indexLock *os.File) (err error) {
	grace := strconv.Itoa(int(math.Ceil(g.config.StopTimeout.Seconds())))
	// The guard has its own name and process group, so that a signal meant for the agent does not reach it.
	g.guard = exec.Command("/bin/sh", "-c", guardScript, "replica-guard", strings.TrimPrefix(string(g.config.StopSignal), "SIG"), grace, g.mark)
	g.guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if indexLock != nil {
		g.guard.ExtraFiles = []*os.File{indexLock}
	}
	if g.guardPipe, err = g.guard.StdinPipe(); err != nil {
		return err
	}
	return g.guard.Start()
}

// stopGuard ignores errors, which say only that the guard is gone or was killed.
func (g *group) stopGuard() {
	_ = g.guard.Process.Kill()
	_ = g.guard.Wait()
}

func (g *group) id() int { return g.command.Process.Pid }

// stop ends the whole group, and reports whether it had to kill any process. It ignores the
// errors of signals, which fail only if the group is already gone.
func (g *group) stop() (forced bool) {
	defer g.stopGuard()
	_ = unix.Kill(-g.id(), unix.SignalNum(string(g.config.StopSignal)))
	// A wrapper script may exit at once, while the server that it started is still draining.
	deadline := time.Now().Add(g.config.StopTimeout)
	for g.hasProcesses() && !forced {
		forced = time.Now().After(deadline)
		if forced {
			_ = unix.Kill(-g.id(), unix.SIGKILL)
		}
		time.Sleep(50 * time.Millisecond)
	}
	_ = g.command.Process.Kill() // it may have joined another group
	<-g.exited
	return forced
}

func (g *group) hasProcesses() bool {
	used, err := Usage(g.id())
	return err != nil || used.Processes > 0
}
