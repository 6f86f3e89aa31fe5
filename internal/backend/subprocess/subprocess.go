// Package subprocess runs a command and collects all of its output, without hanging on a child that the command leaves behind.
package subprocess

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	// orphanWait is how long a child that a command leaves behind may hold its output open.
	orphanWait = time.Second
	// largestPipe is the most that Linux lets a pipe hold by default.
	largestPipe = 1 << 20
)

// Output calls [Run] and returns the command's standard output.
func Output(command *exec.Cmd) ([]byte, error) {
	var stdout bytes.Buffer
	command.Stdout = &stdout
	err := Run(command)
	return stdout.Bytes(), err
}

// Run runs a command, and delivers all that it printed before it ended. Its Stdout and Stderr must be two writers that never fail.
//
// [exec.Cmd.Run] either waits for ever for a child that holds the output open or, with a WaitDelay, drops the
// output that it has not read by then. On a busy machine, that can be all of the output.
func Run(command *exec.Cmd) error {
	var pipes []*pipe
	defer func() {
		deadline := time.Now().Add(orphanWait)
		for _, p := range pipes {
			p.finish(deadline)
		}
	}()
	for _, output := range []*io.Writer{&command.Stdout, &command.Stderr} {
		if *output == nil {
			continue
		}
		p, err := pipeTo(*output)
		if err != nil {
			return err
		}
		pipes = append(pipes, p)
		*output = p.writer
	}
	// The outputs are files by now, so WaitDelay only ends the writing of input that no one reads.
	command.WaitDelay = orphanWait
	if err := command.Run(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}

// pipe copies one output of a command.
type pipe struct {
	reader, writer *os.File
	copied         chan struct{}
}

func pipeTo(output io.Writer) (*pipe, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &pipe{reader: reader, writer: writer, copied: make(chan struct{})}
	go func() {
		defer close(p.copied)
		if _, err := io.Copy(output, reader); errors.Is(err, os.ErrDeadlineExceeded) {
			p.drain(output)
		}
	}()
	return p, nil
}

// finish is called once the command has ended. It waits for more output until the deadline.
func (p *pipe) finish(deadline time.Time) {
	// These fail only on a file that is closed, or is no pipe.
	_ = p.writer.Close()
	_ = p.reader.SetReadDeadline(deadline)
	<-p.copied
	_ = p.reader.Close()
}

// drain copies what the pipe holds now. One read takes it all, and does not wait if there is nothing.
func (p *pipe) drain(output io.Writer) {
	raw, err := p.reader.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		rest := make([]byte, largestPipe)
		if n, _ := syscall.Read(int(fd), rest); n > 0 {
			_, _ = output.Write(rest[:n])
		}
	})
}
