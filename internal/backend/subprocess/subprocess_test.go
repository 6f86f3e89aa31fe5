package subprocess

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// lateWriter stands for a goroutine that a busy machine runs only after all patience is over.
type lateWriter struct {
	text strings.Builder
	// begun is called at the first write.
	begun func()
}

func (w *lateWriter) Write(p []byte) (int, error) {
	if w.text.Len() == 0 {
		w.begun()
		time.Sleep(orphanWait * 3 / 2)
	}
	return w.text.Write(p)
}

func TestOutputThatIsReadLateIsWhole(t *testing.T) {
	t.Parallel()
	command := exec.Command("sh", "-c", "echo first; read -r _; echo second")
	stdin, err := command.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout := &lateWriter{begun: func() { stdin.Close() }}
	command.Stdout = stdout
	if err := Run(command); err != nil || stdout.text.String() != "first\nsecond\n" {
		t.Errorf("got %q and %v", stdout.text.String(), err)
	}
}

func TestAChildThatIsLeftBehindHoldsNothingUp(t *testing.T) {
	t.Parallel()
	command := exec.Command("sh", "-c", "exec 3<&0; sleep 3600 <&3 & echo done")
	command.Stdin = strings.NewReader(strings.Repeat("x", 2*largestPipe))
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output, err := Output(command)
	if string(output) != "done\n" || err != nil {
		t.Fatalf("got %q and %v", output, err)
	}
	if err := syscall.Kill(-command.Process.Pid, syscall.SIGKILL); err != nil {
		t.Errorf("the child did not outlive the command: %v", err)
	}
}
