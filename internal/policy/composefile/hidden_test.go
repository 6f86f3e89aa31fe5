package composefile_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheSettingsThatPodmanHidesAreReadInEachForm(t *testing.T) {
	hidden := load(t, `-- compose.yaml --
services:
  web:
    sysctls: ["net.core.somaxconn=${BACKLOG}"]
    logging: {options: {tag: shop}}
    devices: ["/dev/fuse", "/dev/null:/dev/nothing:r"]
    userns_mode: keep-id
    ports: ["${HOST_PORT}:80", 81, {target: 82, published: "9082"}]
    networks: {back: {ipv4_address: 10.0.0.5}}
-- .env --
BACKLOG=99
HOST_PORT=9080
`).Hidden
	var ports, devices []string
	for _, p := range hidden.Ports.Value {
		ports = append(ports, fmt.Sprintf("%s:%d", p.Published, p.Target))
	}
	for _, d := range hidden.Devices {
		devices = append(devices, d.Source+":"+d.Target+":"+d.Permissions)
	}
	got := fmt.Sprintln(hidden.Sysctls, hidden.LogOptions, devices, hidden.UsernsMode, ports, hidden.FixedAddressIn, hidden.Err, hidden.Ports.Err)
	const want = "map[net.core.somaxconn:99] map[tag:shop] [/dev/fuse:/dev/fuse:rwm /dev/null:/dev/nothing:r] keep-id [9080:80 :81 9082:82] back <nil> <nil>\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestAHiddenSettingIsNeverGuessed(t *testing.T) {
	hidden := load(t, `-- compose.yaml --
services:
  web:
    sysctls: {net.core.somaxconn: "${BACKLOG:-128}"}
    gpus: all
`).Hidden
	if !strings.Contains(fmt.Sprint(hidden.Err), "${BACKLOG}") || hidden.Uncopyable != "gpus" {
		t.Errorf("got %v and %q", hidden.Err, hidden.Uncopyable)
	}
}
