package scrape_test

import (
	"bytes"
	"fmt"
	"net/http"
	"runtime"
	"testing"

	"hpad/internal/policy/manifest"
	"hpad/sources/scrape"
)

func TestLargePagesTakeLittleMemory(t *testing.T) {
	var page bytes.Buffer
	for i := 0; page.Len() < 3<<19; i++ {
		fmt.Fprintf(&page, "http_request_duration_seconds_%d_bucket{method=\"GET\",route=\"/api/items/%d\",le=\"0.25\"} %d\n", i/500, i, i)
	}
	page.WriteString("busy 4\n")
	request := serveFrom(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(page.Bytes()) })
	const replicas = 3
	for i := range replicas - 1 {
		replica := request.Replicas[0]
		replica.ID = fmt.Sprint(i)
		request.Replicas = append(request.Replicas, replica)
	}

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	reading, err := scrape.New(manifest.Identifier{Name: "busy"}).Read(t.Context(), request)
	runtime.ReadMemStats(&after)
	if err != nil || len(reading.Samples) != replicas {
		t.Fatalf("got %d samples, %v and %v", len(reading.Samples), reading.Gaps, err)
	}
	if used := after.TotalAlloc - before.TotalAlloc; used > uint64(replicas*page.Len()/5) {
		t.Errorf("%d pages of %d KiB took %d MiB", replicas, page.Len()>>10, used>>20)
	}
}
