// Command workload uses a known amount of CPU and memory. The replicas that share a control
// folder split the load that its file "load" asks for, as if a balancer stood before them.
package main

import (
	"crypto/rand"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	tick = 20 * time.Millisecond
	// A replica that has not touched its file for this long gets no share.
	heartbeatLife = 2 * time.Second
)

// load is in millicores, mebibytes and requests per second.
type load struct{ cpu, memory, requests int }

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: workload CONTROL-FOLDER")
	}
	var requests atomic.Int64 // in thousandths
	if port := os.Getenv("PORT"); port != "" {
		http.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "# TYPE http_requests_total counter\nhttp_requests_total{code=\"200\"} %.3f\n", float64(requests.Load())/1000)
		})
		go func() { log.Fatal(http.ListenAndServe(":"+port, nil)) }()
	}

	heartbeat := filepath.Join(os.Args[1], rand.Text()+".alive")
	var share load
	var held []byte
	owed, last := cpuTime(), time.Now()
	for i := 0; ; i++ {
		if i%10 == 0 {
			share = readShare(os.Args[1], heartbeat)
			held = hold(held, share.memory<<20)
		}
		elapsed := time.Since(last)
		last = last.Add(elapsed)
		requests.Add(elapsed.Microseconds() * int64(share.requests) / 1000)
		// Counting the CPU time that it got, not the time that it spun, keeps it exact on a busy host.
		owed = max(owed, cpuTime()-tick) + elapsed*time.Duration(share.cpu)/1000
		for cpuTime() < owed {
			continue
		}
		time.Sleep(tick)
	}
}

func readShare(folder, heartbeat string) load {
	check(os.WriteFile(heartbeat, nil, 0o644))
	beats, err := filepath.Glob(filepath.Join(folder, "*.alive"))
	check(err)
	others := 0
	for _, beat := range beats {
		if info, err := os.Stat(beat); err == nil && beat != heartbeat && time.Since(info.ModTime()) < heartbeatLife {
			others++
		}
	}
	text, err := os.ReadFile(filepath.Join(folder, "load"))
	check(err)
	var total load
	_, err = fmt.Sscan(string(text), &total.cpu, &total.memory, &total.requests)
	check(err)
	return load{total.cpu / (others + 1), total.memory / (others + 1), total.requests / (others + 1)}
}

// hold maps memory itself, since the runtime would give it back only slowly.
func hold(held []byte, size int) []byte {
	if len(held) == size {
		return held
	}
	if held != nil {
		check(syscall.Munmap(held))
	}
	if size == 0 {
		return nil
	}
	held, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	check(err)
	for i := 0; i < size; i += os.Getpagesize() {
		held[i] = 1
	}
	return held
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
