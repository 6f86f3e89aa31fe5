package process

import (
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
const guardScript = `trap '' HUP INT QUIT TERM
read -r group || exit
read -r _
kill -s "$1" -- "-$group"
left=$2
while [ $((left -= 1)) -ge 0 ]; do sleep 1; kill -s 0 -- "-$group" || exit; done
kill -s KILL -- "-$group"`

// group is one run of a command, with whatever that starts.
type group struct {
	config  *Config
	guard   *exec.Cmd
	command *exec.Cmd
	// lifeline is the guard's pipe. It must stay referenced, or the collector would close it.
	lifeline io.WriteCloser
	exited   chan struct{}
}

func startGroup(config *Config, index, port int, output, claim *os.File) (*group, error) {
	// Starting in a folder that is missing fails with an error that blames the program.
	if _, err := os.Stat(config.Dir); config.Dir != "" && err != nil {
		return nil, fmt.Errorf("its dir: %w", err)
	}
	g := &group{config: config, exited: make(chan struct{})}
	if err := g.startGuard(claim); err != nil {
		return nil, err
	}

	args, env := config.forReplica(index, port)
	g.command = exec.Command(args[0], args[1:]...)
	g.command.Dir, g.command.Env = config.Dir, env
	g.command.Stdout, g.command.Stderr = output, output
	// It leads its group, so a program that makes itself a leader, as timeout does, stays in it.
	g.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := g.command.Start(); err != nil {
		g.dismissGuard()
		return nil, err
	}
	go func() {
		_ = g.command.Wait() // ProcessState has the result
		close(g.exited)
	}()
	if _, err := fmt.Fprintln(g.lifeline, g.id()); err != nil {
		g.end()
		return nil, fmt.Errorf("its guard has ended: %w", err)
	}
	return g, nil
}

func (g *group) startGuard(claim *os.File) (err error) {
	grace := strconv.Itoa(int(math.Ceil(g.config.StopTimeout.Seconds())))
	// Its name and its group are not ours, so that a signal meant for the agent spares it.
	g.guard = exec.Command("/bin/sh", "-c", guardScript, "replica-guard", strings.TrimPrefix(string(g.config.StopSignal), "SIG"), grace)
	g.guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if claim != nil {
		g.guard.ExtraFiles = []*os.File{claim}
	}
	if g.lifeline, err = g.guard.StdinPipe(); err != nil {
		return err
	}
	return g.guard.Start()
}

// dismissGuard's errors say only that the guard is gone, or was killed.
func (g *group) dismissGuard() {
	_ = g.guard.Process.Kill()
	_ = g.guard.Wait()
}

func (g *group) id() int { return g.command.Process.Pid }

// end stops the whole group, and reports whether it had to kill any of it.
// A signal fails only if the group is already gone.
func (g *group) end() (forced bool) {
	defer g.dismissGuard()
	_ = unix.Kill(-g.id(), unix.SignalNum(string(g.config.StopSignal)))
	// A wrapper script may exit at once, while the server that it started is still draining.
	for deadline := time.Now().Add(g.config.StopTimeout); g.occupied() && !forced; time.Sleep(50 * time.Millisecond) {
		if forced = time.Now().After(deadline); forced {
			_ = unix.Kill(-g.id(), unix.SIGKILL)
		}
	}
	_ = g.command.Process.Kill() // it may have joined another group
	<-g.exited
	return forced
}

func (g *group) occupied() bool {
	used, err := Usage(g.id())
	return err != nil || used.Processes > 0
}
