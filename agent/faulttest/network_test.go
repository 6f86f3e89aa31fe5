package faulttest

import (
	"context"
	"errors"
	"time"
)

// latency is that of each way. It lets other things happen between a request and its reply.
const latency = 7 * time.Millisecond

var errNetwork = errors.New("connection reset")

// send carries a request through whatever fault holds. Serve runs with the world locked, at most once, perhaps after send has returned.
func (p *process) send(ctx context.Context, kind call, serve func(half bool) error) (err error) {
	if err := ctx.Err(); err != nil || p.isDead() {
		return errors.Join(err, errNetwork)
	}
	f := p.faultFor(kind)
	if f.mishap == landsLate || f.mishap == crashDuring {
		p.running.Go(func() {
			time.Sleep(f.delay + latency)
			p.locked(func() { _ = serve(false) })
		})
	}
	time.Sleep(latency)
	p.locked(func() {
		switch f.mishap {
		case "", replyLost, crashAfter, halfDone:
			err = serve(f.mishap == halfDone)
		}
		switch f.mishap {
		case crashBefore, crashDuring, crashAfter:
			p.crash(f.delay / 2)
		}
	})
	time.Sleep(latency)
	if f.mishap == hangs {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.dead:
		case <-p.life.Done():
		}
	}
	if f.mishap != "" || p.isDead() {
		return errNetwork
	}
	return err
}

func (p *process) faultFor(kind call) (found fault) {
	now := time.Since(p.began)
	for _, f := range p.faults {
		if f.machine == p.machine && (f.call == kind || f.call == anyCall) && f.from <= now && now < f.to {
			p.locked(func() { p.tally[string(kind)+" "+string(f.mishap)]++ })
			return f
		}
	}
	return fault{}
}
