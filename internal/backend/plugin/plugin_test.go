package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hpad/targets"
)

// script returns the folder of a source plugin named test.
func script(t *testing.T, body string) string {
	t.Helper()
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, SourcePrefix+"test"), []byte("#!/bin/sh\n"+body), 0o700); err != nil {
		t.Fatal(err)
	}
	return folder
}

func call(t *testing.T, timeout time.Duration, body string, request Request) (reply struct{ Said string }, err error) {
	t.Helper()
	program, err := Find(script(t, body), SourcePrefix, "Test")
	if err != nil {
		t.Fatal(err)
	}
	return reply, program.Call(t.Context(), timeout, "read", request, &reply)
}

func TestAPluginGetsItsRequestAsTextAndNoCredential(t *testing.T) {
	t.Setenv("NOMAD_TOKEN", "s3cret")
	const body = `printf '{"said": "%s|%s|%s|%s"}' "$1" "$HPAD_QUERY" "$NOMAD_TOKEN" "$(tr -d '"')"`
	reply, err := call(t, time.Minute, body, Request{Name: "a", Namespace: "b", Query: "$(exit 1); *"})
	if want := "read|$(exit 1); *||{protocol:1,name:a,namespace:b,query:$(exit 1); *}"; err != nil || reply.Said != want {
		t.Errorf("got %q and %v, want %q", reply.Said, err, want)
	}
}

func TestEachFailureHasItsCause(t *testing.T) {
	for body, want := range map[string]string{
		`echo {}; echo "no such queue" >&2; exit 3`: "hpad-source-test read: exit status 3: no such queue",
		`echo hello`:                     `its reply "hello\n" is not the JSON`,
		`true`:                           `its reply "" is not the JSON`,
		`yes`:                            "its reply is over 4 MiB",
		`seq 1000000 >&2; exit 1`:        "999999\n1000000",
		`echo {}; (sleep 3 &); exit 0`:   "<nil>",
		`echo "it is gone" >&2; exit 66`: "not found: it is gone",
	} {
		if _, err := call(t, time.Minute, body, Request{}); !strings.Contains(fmt.Sprint(err), want) || len(fmt.Sprint(err)) > 2*keptStderr {
			t.Errorf("%s: got %.300v, want %q", body, err, want)
		}
	}
	if _, err := call(t, time.Minute, "exit 75", Request{}); !errors.Is(err, targets.ErrBusy) {
		t.Errorf("got %v, want it to be busy", err)
	}
}

func TestAPluginThatHangsIsKilledWithItsChildren(t *testing.T) {
	late := filepath.Join(t.TempDir(), "late")
	_, err := call(t, 200*time.Millisecond, fmt.Sprintf("(sleep 0.7; touch %q) & sleep 60", late), Request{})
	if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "did not end within 200ms") {
		t.Errorf("got %v", err)
	}
	// The call waits a second for a child that holds its output, which is long enough for one that lived.
	if _, err := os.Stat(late); err == nil {
		t.Error("its child lived on")
	}
}

func TestANameLeadsOnlyIntoTheFolder(t *testing.T) {
	folder := script(t, "")
	for name, want := range map[string]string{"x/../" + SourcePrefix + "test": "only letters", "other": "no such file"} {
		if _, err := Find(folder, SourcePrefix, name); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}
