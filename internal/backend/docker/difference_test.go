package docker

import (
	"crypto/sha256"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
)

func TestAnImageDiffersInAnyFileButThoseThatTheContainerWrote(t *testing.T) {
	created := time.Now()
	before, after := created.Add(-time.Hour), created.Add(time.Hour)
	text := func(content string) file { return file{modified: before, digest: sha256.Sum256([]byte(content))} }
	folder := file{isFolder: true, modified: before, digest: sha256.Sum256(nil)}
	type files = map[string]file
	change := func(kind container.ChangeType, path string) []container.FilesystemChange {
		return []container.FilesystemChange{{Kind: kind, Path: path}}
	}
	for name, c := range map[string]struct {
		own, image files
		changes    []container.FilesystemChange
		built      time.Time
		want       string
	}{
		"the same":               {files{"/a": text("1")}, files{"/a": text("1")}, nil, after, ""},
		"other content":          {files{"/a": text("1")}, files{"/a": text("2")}, nil, before, "the file /a"},
		"the image has more":     {files{}, files{"/a": text("1")}, nil, before, "the file /a"},
		"the image has less":     {files{"/a": text("1")}, files{}, nil, before, "the file /a"},
		"the container has more": {files{"/a": text("1")}, files{}, change(container.ChangeAdd, "/a"), after, ""},
		"both have added it":     {files{"/a": text("1")}, files{"/a": text("2")}, change(container.ChangeAdd, "/a"), before, "the file /a"},
		"one came and went":      {files{"/a": {modified: after, digest: text("1").digest}}, files{}, nil, after, ""},
		"overwritten, and a build from the cache": {
			files{"/a": text("1")}, files{"/a": text("2")}, change(container.ChangeModify, "/a"), before, ""},
		"overwritten, and a later build": {
			files{"/a": text("1")}, files{"/a": text("2")}, change(container.ChangeModify, "/a"), after, "the file /a, which the container has changed"},
		"a removed folder": {
			files{}, files{"/a": folder, "/a/b": folder, "/a/b/c": text("1")}, change(container.ChangeDelete, "/a"), before, ""},
	} {
		if got := (snapshot{c.own, c.changes, created}).firstDifference(c.image, c.built); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
