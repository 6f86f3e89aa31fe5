package prometheus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"hpad/internal/testutil/seeded"
	"hpad/internal/text"
)

// answering is a transport with one reply to everything.
type answering struct {
	status int
	body   []byte
}

func (a answering) RoundTrip(*http.Request) (*http.Response, error) {
	status := fmt.Sprint(a.status, " ", http.StatusText(a.status))
	return &http.Response{StatusCode: a.status, Status: status, Body: io.NopCloser(bytes.NewReader(a.body))}, nil
}

func serverAnswering(t *testing.T, status int, body []byte) *Server {
	t.Helper()
	s, err := New(Config{URL: "http://127.0.0.1:9090"})
	if err != nil {
		t.Fatal(err)
	}
	s.client.Transport = answering{status, body}
	return s
}

// calls are by the name of their real replies in testdata, which are from Prometheus 2.53 and VictoriaMetrics 1.112.
var calls = map[string]func(context.Context, *Server) (any, error){
	"vector":  func(ctx context.Context, s *Server) (any, error) { return s.Query(ctx, "q") },
	"scalar":  func(ctx context.Context, s *Server) (any, error) { return s.Query(ctx, "q") },
	"samples": func(ctx context.Context, s *Server) (any, error) { return s.Samples(ctx, "q[3s]") },
	"series":  func(ctx context.Context, s *Server) (any, error) { return s.Series(ctx, "q", time.Hour) },
	"names":   func(ctx context.Context, s *Server) (any, error) { return s.Names(ctx, time.Hour) },
	"range": func(ctx context.Context, s *Server) (any, error) {
		return s.QueryRange(ctx, "q", time.Now(), time.Now(), time.Second)
	},
}

func realReply(t *testing.T, server, name string) []byte {
	t.Helper()
	reply, err := os.ReadFile(filepath.Join("testdata", server, name+".json"))
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// forEachCall gives test a real reply, and a way to have the call read another.
func forEachCall(t *testing.T, test func(t *testing.T, reply []byte, read func([]byte) (string, error))) {
	t.Helper()
	for _, server := range []string{"prometheus", "victoriametrics"} {
		for name, call := range calls {
			t.Run(server+"/"+name, func(t *testing.T) {
				test(t, realReply(t, server, name), func(reply []byte) (string, error) {
					result, err := call(t.Context(), serverAnswering(t, http.StatusOK, reply))
					return fmt.Sprint(result), err
				})
			})
		}
	}
}

// A series that lost a label is as valid as the real one.
var optionalLabel = regexp.MustCompile(`(\.metric\.\w+|\]\.(job|instance|pod))$`)

func TestADamagedReplyIsAnErrorOrReadsAsTheRealOne(t *testing.T) {
	forEachCall(t, func(t *testing.T, reply []byte, read func([]byte) (string, error)) {
		want, err := read(reply)
		if err != nil || !strings.Contains(want, "queue") && !strings.Contains(want, "42.5") {
			t.Fatalf("the real reply reads as %s, %v", want, err)
		}
		seeded.Check(t, func(t *rapid.T) {
			damage := seeded.DamageJSON(t, reply)
			got, err := read(damage.Reply)
			lostLabel := damage.Fault == "removed" && optionalLabel.MatchString(damage.Path)
			if err == nil && got != want && !lostLabel {
				t.Fatalf("%s\nreads as %s", damage, got)
			}
		})
	})
}

func TestOnlyWhatLeavesDataOutMakesAResultPartial(t *testing.T) {
	forEachCall(t, func(t *testing.T, reply []byte, read func([]byte) (string, error)) {
		for field, want := range map[string]error{
			`"isPartial":true`:  ErrPartial,
			`"isPartial":false`: nil,
			`"isPartial":"yes"`: ErrDamaged,
			`"infos":["PromQL info: ignored histogram in max aggregation"]`:                          nil,
			`"warnings":["PromQL info: metric might not be a counter, name does not end in _total"]`: nil,
			`"warnings":["PromQL warning: sort is ineffective for range queries"]`:                   nil,
			`"warnings":["PromQL warning: this native histogram metric is not a counter: \"a\""]`:    nil,
			`"warnings":["PromQL warning: encountered a mix of histograms and floats for a"]`:        ErrPartial,
			`"warnings":["PromQL warning: bucket label \"le\" is missing"]`:                          ErrPartial,
			`"warnings":["PromQL warning: one that is yet to be written"]`:                           ErrPartial,
			`"warnings":["PromQL info: a note","receive series from Addr: 10.0.0.1:10901: EOF"]`:     ErrPartial,
			`"warnings":["results truncated due to limit"]`:                                          ErrPartial,
			`"warnings":[null]`: ErrPartial,
		} {
			if _, err := read(append([]byte("{"+field+","), reply[1:]...)); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", field, err, want)
			}
		}
	})
}

func TestASuccessThatIsNotTheAPIsIsDamaged(t *testing.T) {
	forEachCall(t, func(t *testing.T, reply []byte, read func([]byte) (string, error)) {
		for _, body := range []string{"", "null", "{}", "[]", "<html>Sign in</html>", `{"status":"success"}`, string(reply) + string(reply)} {
			if got, err := read([]byte(body)); !errors.Is(err, ErrDamaged) {
				t.Errorf("%q: got %s, %v", body, got, err)
			}
		}
	})
}

func TestHalfASampleIsDamaged(t *testing.T) {
	bodies := []string{`"vector","result":[null]`, `"vector","result":[{}]`, `"vector","result":[{"metric":{}}]`, `"vector","result":null`}
	for _, sample := range []string{`null`, `[]`, `[1]`, `["7"]`, `[1,null]`, `[null,"7"]`, `[1,""]`, `[1,7]`, `[1,"7","8"]`} {
		bodies = append(bodies, `"scalar","result":`+sample)
		bodies = append(bodies, `"vector","result":[{"metric":{},"value":`+sample+`}]`, `"vector","result":[{"metric":{},"histogram":`+sample+`}]`)
	}
	for _, body := range bodies {
		s := serverAnswering(t, http.StatusOK, []byte(`{"status":"success","data":{"resultType":`+body+`}}`))
		if got, err := s.Query(t.Context(), "q"); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v, %v", body, got, err)
		}
	}
}

func TestARefusalGivesTheServersReasonWithinBounds(t *testing.T) {
	long := strings.Repeat("x", 3<<20)
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{401, "no org id\n", "the server answers 401 Unauthorized: no org id"},
		{502, "<html>Bad Gateway</html>", "the server answers 502 Bad Gateway"},
		{204, "", "the server answers 204 No Content"},
		{503, `{"status":"error","errorType":"timeout","error":"query timed out"}`, "timeout: query timed out"},
		{200, `{"status":"error","errorType":"execution","error":"` + long + `"}`, "execution: xxx"},
		{200, `{"status":"success","data":{},"warnings":["` + long + `"]}`, "the result may be partial: xxx"},
		{200, `{"status":"success","data":{"resultType":"scalar","result":[1,"` + long + `"]}}`, "the reply is not one"},
	} {
		_, err := serverAnswering(t, c.status, []byte(c.body)).Query(t.Context(), "q")
		if got := fmt.Sprint(err); !strings.HasPrefix(got, c.want) || len(got) > text.MessageSize {
			t.Errorf("%.80s: got %d bytes: %.80s", c.body, len(got), got)
		}
	}
}

func TestATenantsPathAndParametersAreKeptWhenOnlyGETIsAllowed(t *testing.T) {
	reply := realReply(t, "victoriametrics", "vector")
	heard := make(chan string, 2)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		heard <- r.Method + " " + r.RequestURI
		if r.Method != http.MethodGet {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		fmt.Fprintf(w, "%s", reply)
	}))
	defer proxy.Close()
	s, err := New(Config{URL: proxy.URL + "/select/1:2/prometheus/?extra_label=team%3Da"})
	if err == nil {
		_, err = s.Query(t.Context(), "q")
	}
	if err != nil {
		t.Fatal(err)
	}
	const route = "/select/1:2/prometheus/api/v1/query?extra_label=team%3Da"
	if got, want := <-heard+", "+<-heard, "POST "+route+", GET "+route+"&query=q"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestADamagedOrPartialListOfRulesLosesNoRule(t *testing.T) {
	reply := realReply(t, "prometheus", "rules")
	queryAfter := func(next []byte) string {
		s := serverAnswering(t, http.StatusOK, reply)
		s.fetchRules(t.Context())
		s.client.Transport = answering{http.StatusOK, next}
		s.fetchRules(t.Context())
		if rules := s.rules.rules["job:queue:sum"]; len(rules) == 1 {
			return rules[0].Query
		}
		return ""
	}
	const want = "sum by (job) (queue)"
	if got := queryAfter([]byte(`{"status":"success","warnings":["a ruler is down"],"data":{"groups":[]}}`)); got != want {
		t.Errorf("after a partial list, the rule is %q", got)
	}
	if got := queryAfter([]byte(`{"status":"success","data":{"groups":[]}}`)); got != "" {
		t.Errorf("after its removal, the rule is %q", got)
	}
	seeded.Check(t, func(t *rapid.T) {
		if damage := seeded.DamageJSON(t, reply); queryAfter(damage.Reply) != want {
			t.Fatalf("the rule is lost after %s", damage)
		}
	})
}
