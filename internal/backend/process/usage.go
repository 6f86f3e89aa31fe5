package process

import (
	"time"

	"golang.org/x/sys/unix"
)

// GroupUsage is what the processes of a group use together.
type GroupUsage struct {
	Processes int
	CPUTime   time.Duration
	// Memory is the sum of their resident sets, so shared pages count once for each.
	Memory uint64
	PIDs   []int
}

// Usage measures a process group.
func Usage(group int) (GroupUsage, error) {
	pids, err := allPIDs()
	if err != nil {
		return GroupUsage{}, err
	}
	var sum GroupUsage
	for _, pid := range pids {
		if in, err := unix.Getpgid(pid); err != nil || in != group {
			continue
		}
		// An error means that the process has ended since it was listed.
		if one, err := measure(pid); err == nil {
			sum.Processes += one.Processes
			sum.CPUTime += one.CPUTime
			sum.Memory += one.Memory
			sum.PIDs = append(sum.PIDs, pid)
		}
	}
	return sum, nil
}
