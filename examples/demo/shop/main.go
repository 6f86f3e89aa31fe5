// Command shop is the service that the demo and the tutorials scale.
//
//	shop queue ADDRESS    hands out orders at a steady rate
//	shop rush ADDRESS     does the same, and exits after 30 s
//	shop worker ADDRESS   takes orders from the queue, and spends CPU time on each
package main

import (
	"log"
	"net/http"
	"os"
	"syscall"
	"time"
)

const (
	// Together these are 360 millicores of work.
	ordersPerSecond = 36
	orderCost       = 10 * time.Millisecond
	rushLength      = 30 * time.Second
)

func main() {
	switch {
	case len(os.Args) == 3 && os.Args[1] == "queue":
		queue(os.Args[2])
	case len(os.Args) == 3 && os.Args[1] == "rush":
		time.AfterFunc(rushLength, func() { os.Exit(0) })
		queue(os.Args[2])
	case len(os.Args) == 3 && os.Args[1] == "worker":
		work(os.Args[2])
	default:
		log.Fatal("usage: shop queue|rush|worker ADDRESS")
	}
}

// queue gives each order to the worker that has waited longest, so the load spreads by itself.
func queue(address string) {
	orders := time.NewTicker(time.Second / ordersPerSecond)
	http.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-orders.C:
		case <-r.Context().Done():
		}
	})
	log.Fatal(http.ListenAndServe(address, nil))
}

func work(address string) {
	for {
		order, err := http.Get("http://" + address)
		if err != nil {
			time.Sleep(time.Second) // the shop is closed
			continue
		}
		order.Body.Close()
		for done := cpuTime() + orderCost; cpuTime() < done; {
			continue
		}
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
