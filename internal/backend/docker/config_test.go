package docker

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/docker/client"
)

func TestTheEngineIsFoundAsTheDockerCommandFindsIt(t *testing.T) {
	dir := t.TempDir()
	write := func(path, text string) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	write(dir+"/config.json", `{"currentContext": "desktop"}`)
	for name, host := range map[string]string{"desktop": "unix:///desktop.sock", "far": "ssh://far"} {
		write(fmt.Sprintf("%s/contexts/meta/%x/meta.json", dir, sha256.Sum256([]byte(name))), `{"Endpoints": {"docker": {"Host": "`+host+`"}}}`)
	}
	for _, c := range []struct{ configured, host, context, want string }{
		{want: "unix:///desktop.sock"},
		{context: "default", want: client.DefaultDockerHost},
		{context: "typo", want: `context "typo"`},
		{context: "far", want: "ssh://far"},
		{host: "ssh://me:secret@far", want: "the host must be"},
		{host: "unix:///variable.sock", want: "unix:///variable.sock"},
		{configured: "unix:///configured.sock", host: "unix:///variable.sock", want: "unix:///configured.sock"},
	} {
		for name, value := range map[string]string{"DOCKER_CONFIG": dir, "DOCKER_HOST": c.host, "DOCKER_CONTEXT": c.context, "DOCKER_TLS_VERIFY": ""} {
			t.Setenv(name, value)
		}
		to, err := Config{Host: c.configured}.endpoint()
		got := to.host
		if err != nil {
			got = err.Error()
		}
		if len(to.sockets) > 0 {
			t.Errorf("%+v: an engine that is named is looked for at %q", c, to.sockets)
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
