//go:build !linux

package process

import (
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

func allPIDs() ([]int, error) {
	found, err := process.Pids()
	pids := make([]int, len(found))
	for i, pid := range found {
		pids[i] = int(pid)
	}
	return pids, err
}

func measure(pid int) (GroupUsage, error) {
	proc := &process.Process{Pid: int32(pid)}
	times, err := proc.Times()
	if err != nil {
		return GroupUsage{}, err
	}
	memory, err := proc.MemoryInfo()
	if err != nil {
		return GroupUsage{}, err
	}
	return GroupUsage{Processes: 1, CPUTime: time.Duration((times.User + times.System) * float64(time.Second)), Memory: memory.RSS}, nil
}
