package process

import (
	"time"

	"github.com/prometheus/procfs"
)

// clockTick is the unit of the CPU times in /proc, on every architecture that Go supports.
const clockTick = 10 * time.Millisecond

func allPIDs() ([]int, error) {
	procs, err := procfs.AllProcs()
	pids := make([]int, len(procs))
	for i, proc := range procs {
		pids[i] = proc.PID
	}
	return pids, err
}

// measure includes the children that a process has waited for: a script's work is mostly theirs.
func measure(pid int) (GroupUsage, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return GroupUsage{}, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return GroupUsage{}, err
	}
	used := GroupUsage{CPUTime: time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * clockTick}
	if stat.State != "Z" {
		used.Processes = 1
		used.Memory = uint64(stat.ResidentMemory())
	}
	return used, nil
}
