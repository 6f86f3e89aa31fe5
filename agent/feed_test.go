package agent_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"hpad/agent"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/state"
)

// feed publishes what a test sends it.
type feed chan driver.Listing

func (feed) Name() string { return "the backend" }

func (f feed) Run(ctx context.Context, publish func(driver.Listing)) {
	for {
		select {
		case listing := <-f:
			publish(listing)
		case <-ctx.Done():
			return
		}
	}
}

func (f feed) option(setup *agent.Setup) { setup.Feeds = []driver.Feed{f} }

// list takes each carrier's name, and then its policy.
func (f feed) list(pairs ...string) {
	var listing driver.Listing
	for pair := range slices.Chunk(pairs, 2) {
		set := manifest.Read("job.hcl", strings.NewReader(pair[1]))
		entry := driver.Entry{ID: pair[0], Where: "Fake/" + pair[0], Err: set.Problems.Err()}
		if entry.Err == nil {
			entry.HPA = &set.HPAs[0]
		}
		listing.Entries = append(listing.Entries, entry)
	}
	f <- listing
	synctest.Wait()
}

// problemLines lists each as "[NAMESPACE POLICY…] SUBJECT: REASON: MESSAGE".
func (r *rig) problemLines() string {
	var lines []string
	for _, p := range r.Problems() {
		place := strings.TrimSpace(p.Namespace + " " + strings.Join(p.Policies, " "))
		lines = append(lines, fmt.Sprintf("[%s] %s: %s: %s", place, p.Subject, p.Reason, p.Message))
	}
	return strings.Join(lines, "\n")
}

func TestAnEmbeddedPolicyIsFoundChangedAndRemoved(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		jobs := make(feed)
		web.queue = 1000
		r := start(t, fakes{"web": web}, "", jobs.option)
		equal(t, "ready before the first listing", r.Ready() == nil, false)
		jobs.list("web", webPolicy)
		r.logged("[INFO]  policy found: policy=web in=Fake/web", "[INFO]  scaled: policy=web from=2 to=6")
		equal(t, "ready", r.Ready(), nil)
		jobs.list("web", webPolicy)
		r.logged()

		// The edit applies at once, and the 4 replicas just added still count against its limit.
		pass(time.Second)
		jobs.list("web", strings.Replace(webPolicy, "= 4", "= 5", 1))
		r.logged("[INFO]  policy changed", "[INFO]  scaled: policy=web from=6 to=7")

		jobs <- driver.Listing{Err: errors.New("no route")}
		pass(time.Minute)
		r.logged("[WARN]  cannot look for policies: reason=FailedDiscovery", "[INFO]  scaled: policy=web from=7 to=12")
		equal(t, "problems", r.problemLines(), "[] the backend: FailedDiscovery: no route")

		jobs.list()
		pass(time.Hour)
		r.logged("[INFO]  policy removed", "[INFO]  cleared")
		equal(t, "writes", web.written(), "6 7 12")
		equal(t, "policies", len(r.Snapshots()), 0)
	})
}

func TestABrokenEditKeepsTheLastGoodPolicyAndAffectsNoOther(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		jobs, other := make(feed), &fake{count: 1, queue: 10}
		r := start(t, fakes{"web": web, "other": other}, "", jobs.option)
		jobs.list("web", webPolicy)
		r.logged("[INFO]  policy found")

		// The other job's policy also tries for the first one's name.
		broken := []string{"web", policy("web", "web", "min_replica = 1"), "new", policy("new", "new", "typo = 1"), "other", policy("web", "other", "")}
		jobs.list(broken...)
		jobs.list(broken...)
		r.logged("[INFO]  policy found: policy=web-", "[WARN]  policy has mistakes: reason=InvalidPolicy", "[WARN]  policy has mistakes: reason=InvalidPolicy")
		equal(t, "the note", strings.HasSuffix(r.first().Notes[0].Message, `did you mean "min_replicas"?; the last good policy goes on`), true)
		equal(t, "the one that never ran", r.Problems()[1].Subject, "Fake/new")

		web.set(func() { web.queue = 30 })
		other.set(func() { other.queue = 40 })
		pass(15 * time.Second)
		equal(t, "writes", web.written()+" and "+other.written(), "3 and 4")
	})
}

func TestAFilesPolicyBeatsAnEmbeddedOne(t *testing.T) {
	// The file's policy resolves within the time that the other waits for it, or long after.
	for name, want := range map[string]string{"slow/web": "3", "slow/slow/slow/web": "9 3"} {
		inBubble(t, func(t *testing.T, web *fake) {
			jobs := make(feed)
			r := start(t, fakes{"web": web}, policy("file", name, "min_replicas = 3"), jobs.option)
			jobs.list("web", policy("embedded", "web", "min_replicas = 9"))
			pass(time.Hour)
			equal(t, "writes", web.written(), want)
			equal(t, "the embedded one", r.Snapshots()[1].Conditions[0].Reason, "DuplicateTarget")
		})
	}
}

func TestAProblemIsInTheNamespaceOfItsWorkload(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		jobs := make(feed)
		r := start(t, fakes{"web": web}, "", jobs.option)
		mistake := errors.New("typo")
		jobs <- driver.Listing{
			Denied: []driver.DeniedNamespace{{Place: driver.NamespaceOf(manifest.NomadGroup, "bank"), Err: errors.New("denied")}},
			Entries: []driver.Entry{
				driver.EmbeddedEntry(state.Target{Kind: manifest.NomadGroup, Namespace: "shop", Name: "api/web"}, nil, mistake),
				driver.EmbeddedEntry(state.Target{Kind: manifest.ComposeService, Name: "blog/web"}, nil, mistake),
				driver.EmbeddedEntry(state.Target{Kind: manifest.SwarmService, Name: "wiki_web"}, nil, mistake),
			},
		}
		pass(0)
		equal(t, "problems", r.problemLines(), `[bank] the backend: FailedDiscovery: denied
[shop api.web] NomadGroup/api/web in shop: InvalidPolicy: typo
[blog web] ComposeService/blog/web: InvalidPolicy: typo
[default wiki_web] SwarmService/wiki_web: InvalidPolicy: typo`)
	})
}
