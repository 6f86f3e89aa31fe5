// Package lines is an example of a metric source. It counts the lines of a file that start with a prefix.
package lines

import (
	"context"
	"os"
	"strings"

	"hpad/internal/driver"
	"hpad/internal/tree"
	"hpad/scaler"
	"hpad/sources"
)

// Driver declares the block `lines "NAME" { file = … }`, and `params: {prefix: …}` in a metric.
func Driver() driver.Driver {
	return driver.Source[block, params]{Name: "lines", Title: "lines", Connect: connect, CheckBlock: (*block).check}.Driver()
}

type block struct {
	File string `json:"file"`
}

type params struct {
	Prefix string `json:"prefix"`
}

func (b *block) check(d *tree.Decoder, path string) {
	if b.File == "" {
		d.Errorf(path+".file", "is required")
	}
	d.Anchor(path+".file", &b.File)
}

// connect would build the client that all metrics of this block share. A file needs none.
func connect(_ context.Context, b block) (driver.Server[params], error) { return b, nil }

func (b block) Source(metric driver.Metric[params]) sources.Source {
	return source{b.File, metric.Params.Prefix}
}

type source struct{ file, prefix string }

func (s source) Read(context.Context, sources.Request) (scaler.Reading, error) {
	content, err := os.ReadFile(s.file)
	if err != nil {
		return scaler.Reading{}, err // no data, which lowers no count
	}
	var count scaler.Milli
	for line := range strings.Lines(string(content)) {
		if strings.HasPrefix(line, s.prefix) {
			count += 1000
		}
	}
	return scaler.Reading{Value: &count}, nil
}
