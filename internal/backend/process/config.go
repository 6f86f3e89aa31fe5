package process

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"hpad/internal/backend/environ"
	"hpad/internal/quantity"
	"hpad/internal/tree"
	"hpad/scaler"
)

// Config is one process block of the agent's config.
type Config struct {
	Command     []string          `json:"command"`
	Dir         string            `json:"dir"`
	Env         map[string]string `json:"env"`
	Requests    Requests          `json:"requests"`
	StopSignal  Signal            `json:"stop_signal"`
	StopTimeout time.Duration     `json:"stop_timeout"`
}

// Requests is what a utilization target is a percentage of. Nothing is reserved or enforced.
type Requests struct {
	CPU    *quantity.Quantity `json:"cpu"`
	Memory *quantity.Quantity `json:"memory"`
}

// Signal is the name of a signal that asks a process to stop.
type Signal string

// Values implements [tree.Enum].
func (Signal) Values() []string {
	return []string{"SIGTERM", "SIGINT", "SIGQUIT", "SIGHUP", "SIGUSR1", "SIGUSR2"}
}

// SetDefaults implements [tree.Defaulter].
func (c *Config) SetDefaults() {
	c.StopSignal = "SIGTERM"
	c.StopTimeout = 10 * time.Second
}

// Check reports the mistakes in the block at path, and anchors its paths.
func (c *Config) Check(d *tree.Decoder, path string) {
	// A command with no dir runs beside the config file.
	if d.File != "" && !filepath.IsAbs(c.Dir) {
		c.Dir = filepath.Join(filepath.Dir(d.File), c.Dir)
	}
	if len(c.Command) == 0 || c.Command[0] == "" {
		d.Errorf(path+".command", `is required, as a list: ["./server", "--port", "$(PORT)"]`)
	}
	if c.StopTimeout < 0 {
		d.Errorf(path+".stop_timeout", "must not be negative")
	}
	for name, request := range map[string]*quantity.Quantity{"cpu": c.Requests.CPU, "memory": c.Requests.Memory} {
		if request == nil {
			continue
		}
		if request.Milli() <= 0 {
			d.Errorf(path+".requests."+name, "must be above 0")
		} else if slip, found := request.SlipAs(scaler.Resource(name)); found {
			d.WarnOfSlip(path+".requests."+name, slip)
		}
	}
}

// forReplica returns the arguments and the environment of one replica.
func (c *Config) forReplica(index, port int) (args, env []string) {
	expand := strings.NewReplacer("$(HPAD_INDEX)", strconv.Itoa(index), "$(PORT)", strconv.Itoa(port))
	for _, arg := range c.Command {
		args = append(args, expand.Replace(arg))
	}
	env = append(environ.Shareable(), fmt.Sprintf("HPAD_INDEX=%d", index), fmt.Sprintf("PORT=%d", port))
	for name, value := range c.Env {
		env = append(env, name+"="+expand.Replace(value))
	}
	return args, env
}
