package scrape

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"hpad/scaler"
)

// urls lists where a replica's page may be. It uses only the replica's own hosts, so a policy cannot point the agent elsewhere.
func (s *source) urls(replica scaler.Replica) ([]string, error) {
	if len(replica.Addresses) == 0 {
		return nil, errors.New("the replica has no address: give a Nomad group a port, and a Compose service a network of its own")
	}
	port, err := choosePort(s.metric.Port, replica.Ports)
	if err != nil {
		return nil, err
	}
	var urls []string
	for _, address := range replica.Addresses {
		// An address without a port is a host that the replica has to itself.
		if own, err := netip.ParseAddrPort(address); err != nil {
			urls = append(urls, "http://"+net.JoinHostPort(address, strconv.Itoa(port))+s.metric.Path)
		} else if int(own.Port()) == port {
			urls = append(urls, "http://"+address+s.metric.Path)
		}
	}
	if urls == nil {
		return nil, fmt.Errorf("%d is not one of the replica's ports, which are %q", port, slices.Sorted(maps.Keys(replica.Ports)))
	}
	return urls, nil
}

// choosePort takes the port that the metric names, else the one named metrics or http, else the only one.
func choosePort(wanted string, ports map[string]int) (int, error) {
	names := slices.Sorted(maps.Keys(ports))
	candidates := []string{wanted}
	switch {
	case wanted == "" && len(names) == 1:
		candidates = names
	case wanted == "":
		candidates = []string{"metrics", "http"}
	}
	for _, name := range candidates {
		if port, ok := ports[name]; ok {
			return port, nil
		}
	}
	if port, err := strconv.ParseUint(wanted, 10, 16); err == nil {
		return int(port), nil
	}
	if len(names) == 0 {
		return 0, errors.New("the replica declares no port: set the metric's port to the number that serves its metrics")
	}
	return 0, fmt.Errorf("set the metric's port to the one that serves its metrics; the replica declares %q", names)
}
