//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"hpad/e2e/internal/lab"
	"hpad/internal/status"
	"hpad/scaler"
)

// These tests are not parallel: several browsers at once would starve the tests that measure CPU.

func TestDashboardListsTroubledPoliciesFirst(t *testing.T) {
	b := openDashboard(t, startSleeper(t, policy("Process", "web", steadyMemory)+troubledPolicy("zebra", "missing")), "")
	b.awaitText("#tally", "2 policies", "1 troubled")
	b.awaitText("tbody tr:first-child", "default/zebra", "Troubled", "missing")
	b.awaitText("tbody tr:last-child", "default/web", "Healthy")
}

func TestDashboardShowsAFileThatFailsToLoad(t *testing.T) {
	dir := lab.Dir(t)
	lab.Write(t, dir, "good.hcl", troubledPolicy("good", "missing"))
	b := openDashboard(t, startAgentWith(t, nil, "-f", dir), "")
	b.awaitText("tbody", "default/good")

	broken := lab.Write(t, dir, "broken.hcl", "hpa {")
	b.awaitText("#agent-problems", "1 problem", "broken.hcl")
	lab.Must(t, os.Remove(broken))
	b.await(`document.querySelector("#agent-problems").textContent === ""`)
}

func TestDashboardFiltersAThousandPolicies(t *testing.T) {
	var policies strings.Builder
	for i := range 1000 {
		policies.WriteString(troubledPolicy(fmt.Sprintf("shop-%03d", i), fmt.Sprint("missing-", i)))
	}
	b := openDashboard(t, startSleeper(t, policies.String()), "")
	b.awaitText("#tally", "1,000 policies", "1,000 troubled")
	b.do(chromedp.Click("#show-more"))
	b.await(`document.querySelectorAll("tbody tr").length === 200 && document.activeElement.textContent === "default/shop-100"`)

	scrolled := evaluate[float64](b, "scrollY")
	b.awaitRefresh()
	equal(t, "the scroll position after a refresh", evaluate[float64](b, "scrollY"), scrolled)
	equal(t, "the focus after a refresh", evaluate[string](b, "document.activeElement.textContent"), "default/shop-100")

	b.press("/shop-98")
	b.awaitText("#tally", "10 of 1,000")
	b.awaitRefresh()
	b.press("7")
	b.awaitText("tbody tr:only-child", "shop-987")
	b.press("x")
	b.awaitText("#policies", "No policy matches")
}

func TestDashboardChartsMarkScalesAndGaps(t *testing.T) {
	q := newQueue(t, "10")
	b := openDashboard(t, startSleeper(t, policy("Process", "web", queueMetric), "--prometheus", q.URL), "#/default/web")
	b.awaitText("#charts", "current 1", "measured 10", "target 10")

	q.set("30")
	b.awaitText("#charts", "current 3", "wanted 3", "allowed 3")
	b.awaitText(".scale-mark", "Scaled to 3")
	b.await(`document.querySelector(".line.current").getBBox().height > 0`)
	b.awaitText("#events", "SuccessfulRescale")
	b.awaitText("#explanation", "Last decision", "ValidMetricFound", "sum(queue)")

	const pieces = `document.querySelector(".line.measured").getAttribute("d").match(/M/g).length`
	before := evaluate[int](b, pieces)
	q.set("")
	b.awaitText("#charts", "measured no data")
	q.set("27")
	b.awaitText("#charts", "measured 9")
	b.await(fmt.Sprintf(`%s > %d && document.querySelector(".gap") !== null`, pieces, before))

	b.tabTo("#charts")
	b.press(kb.Home)
	b.awaitText("#charts", "current 1")
}

func TestDashboardPausesAndResumesByKeyboard(t *testing.T) {
	a := startSleeper(t, policy("Process", "web", steadyMemory))
	b := openDashboard(t, a, a.ownersHash())
	b.awaitText("tbody", "default/web")
	b.tabTo("tbody a")
	b.press(kb.Enter)
	b.awaitText("#figures", "Replicas")

	b.tabTo("[name=replicas]")
	b.press("3")
	b.awaitRefresh()
	b.await(`document.activeElement.matches("[name=replicas]") && document.activeElement.value === "3"`)
	b.tabTo("[name=forSeconds]")
	b.press(kb.ArrowDown)
	b.tabTo("#pause")
	b.press(kb.Enter)
	b.awaitText("#policy-name", "Paused")
	b.await(`/Pinned to 3 replicas until .*\d\d:\d\d/.test(document.querySelector(".notice.paused").textContent)`)
	a.awaitReady(3)

	b.tabTo(".back")
	b.press(kb.Enter)
	b.awaitText("tbody", "Paused", "Pinned to 3 replicas")
	b.press(kb.Enter) // the focus is back on the policy's row
	b.awaitText("#policy-alerts", "Scaling is paused")
	b.tabTo("#resume")
	b.press(" ")
	b.await(`document.querySelector("#policy .paused") === null && document.activeElement.id === "resume"`)
	a.awaitReady(1)
}

func TestDashboardShowsWhyAPauseIsRefused(t *testing.T) {
	b := openDashboard(t, startSleeper(t, troubledPolicy("lost", "missing"), "--allow-anonymous"), "#/default/lost")
	b.awaitText("#figures", "Replicas")
	b.tabTo("[name=replicas]")
	b.press("999999999" + kb.Enter)
	b.awaitText(".refusal", "the replicas of a pause must be")
}

func TestDashboardPausesOnlyWithTheOwnersLink(t *testing.T) {
	a := startSleeper(t, policy("Process", "web", steadyMemory))
	b := openDashboard(t, a, "#/default/web")
	isRefusedThenLetIn := func() {
		t.Helper()
		b.awaitText("#figures", "Replicas")
		b.do(chromedp.Click("#pause"))
		b.awaitText(".refusal code", "hpad dashboard --address "+a.client.Address)

		b.visit(a.ownersHash())
		equal(t, "the address after the link", evaluate[string](b, "location.hash"), "#/default/web")
		b.do(chromedp.Navigate("about:blank"))
		b.do(chromedp.Navigate("http://" + a.client.Address + "/#/default/web"))
		b.awaitText("#figures", "Replicas")
		b.do(chromedp.Click("#pause"))
		b.await(`document.querySelector("#pause-outcome").textContent === "Paused."`)
	}
	isRefusedThenLetIn()
	a.awaitCondition(scaler.ScalingPaused)

	// The link ends with the agent's run.
	lab.Must(t, a.Stop(syscall.SIGTERM))
	a.Restart(t)
	a.awaitReady(1)
	isRefusedThenLetIn()
}

func TestDashboardKeepsHostileTextAsText(t *testing.T) {
	const hostile = `<img src=x onerror=alert(1)>`
	metric := fmt.Sprintf("metric \"External\" \"queue\" {\nquery = %q\naverage_value = 10\n}", "sum(queue{a='"+hostile+"'})")
	policies := policy("Process", "web", metric) + troubledPolicy("lost", hostile)
	b := openDashboard(t, startSleeper(t, policies, "--prometheus", newQueue(t, "10").URL), "")

	for _, page := range []struct{ hash, part string }{
		{"#/", "#policies"},
		{"#/default/lost", "#policy-alerts"},
		{"#/default/web", "#explanation"},
		{"#/default/" + hostile, "#policy-name"},
	} {
		b.visit(page.hash)
		b.awaitText(page.part, hostile)
		equal(t, "images in "+page.hash, evaluate[int](b, `document.querySelectorAll("main img").length`), 0)
	}
	b.awaitText("#policy-alerts", "No such policy")
}

func TestDashboardFitsAPhone(t *testing.T) {
	long := strings.Repeat("long", 15)
	b := openDashboard(t, startSleeper(t, policy("Process", "web", steadyMemory)+troubledPolicy(long, long+long)), "")
	b.do(chromedp.EmulateViewport(375, 667))

	for _, page := range []struct{ hash, part, text string }{
		{"#/", "#policies", "Troubled"},
		{"#/default/web", "#charts", "memory"},
		{"#/default/" + long, "#policy-alerts", long},
	} {
		b.visit(page.hash)
		b.awaitText(page.part, page.text)
		overflow := evaluate[int](b, "document.documentElement.scrollWidth - document.documentElement.clientWidth")
		equal(t, "the sideways overflow of "+page.hash, overflow, 0)
	}
}

func TestDashboardFollowsTheColorScheme(t *testing.T) {
	b := openDashboard(t, startSleeper(t, policy("Process", "web", steadyMemory)), "")
	const brightness = `((color) => color.match(/\d+/g).reduce((sum, part) => sum + Number(part), 0))`
	const textIsBrighter = brightness + "(getComputedStyle(document.body).color) > " + brightness + "(getComputedStyle(document.body).backgroundColor)"

	for _, scheme := range []string{"light", "dark"} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		lab.Must(t, err)
		equal(t, "bright text in the "+scheme+" scheme", evaluate[bool](b, textIsBrighter), scheme == "dark")
	}
}

func TestDashboardSaysWhenTheAgentStopsAnswering(t *testing.T) {
	a := startSleeper(t, policy("Process", "web", steadyMemory))
	b := openDashboard(t, a, "")
	b.awaitText("tbody", "default/web")

	lab.Must(t, a.Stop(syscall.SIGTERM))
	b.awaitText("#outage", "not answering", "What you see is from")
	a.Restart(t)
	b.await(`document.querySelector("#outage").textContent === ""`)
}

func TestDashboardRoutesRefuseAnotherOrigin(t *testing.T) {
	// With no check of the user, only the origin is left to refuse.
	a := startSleeper(t, policy("Process", "web", steadyMemory), "--allow-anonymous")
	a.awaitReady(1)
	origin := "http://" + a.client.Address
	route := origin + "/v1/policies/default/web/pause"
	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s"><button>Pause</button></form>`, route)
	}))
	t.Cleanup(stranger.Close)

	b := newBrowser(t)
	// A browser sends both this and the form without asking the agent first, so it is the agent that must refuse.
	pause := fmt.Sprintf(`fetch(%q, {method: "POST", mode: "no-cors"}).then(() => true, () => false)`, route)
	const isPaused = `fetch("v1/summaries").then((answer) => answer.json()).then(({items}) => "pause" in items[0])`

	b.do(chromedp.Navigate(stranger.URL))
	evaluate[bool](b, pause)
	answer, err := chromedp.RunResponse(b.ctx, chromedp.Click("button"))
	lab.Must(t, err)
	equal(t, "the answer to the form", int(answer.Status), http.StatusForbidden)
	a.awaitSyncs(1)

	b.do(chromedp.Navigate(origin))
	equal(t, "paused by another origin", evaluate[bool](b, isPaused), false)
	evaluate[bool](b, pause) // the same request works from the agent's own page
	b.await(isPaused)
}

// startSleeper runs policies for which the only process is web.
func startSleeper(t *testing.T, policies string, flags ...string) *agent {
	t.Helper()
	return startAgent(t, nil, policies, append(flags, "-c", lab.Write(t, lab.Dir(t), "hpad.yaml", sleeper))...)
}

// ownersHash returns the end of the link that `hpad dashboard` prints.
func (a *agent) ownersHash() string {
	a.t.Helper()
	a.await("the agent to listen", func(status.Status) bool { return true })
	link, err := lab.Output(nil, "hpad", "dashboard", "--address", a.client.Address)
	lab.Must(a.t, err)
	return strings.TrimPrefix(link, "http://"+a.client.Address+"/")
}

// troubledPolicy names a process that does not exist.
func troubledPolicy(name, process string) string {
	return fmt.Sprintf("\nhpa %q {\ntarget \"Process\" { name = %q }\nmax_replicas = 4\n}\n", name, process)
}

// browser is one tab of a headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	t.Helper()
	lab.Require(t, "chromium")
	path, err := exec.LookPath("chromium")
	lab.Must(t, err)
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path),
		chromedp.UserDataDir(lab.Dir(t)),
		chromedp.WindowSize(1280, 900),
		chromedp.StartTimeout(lab.Patience),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium does not start as root with its sandbox
	})
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	return browser{t, ctx}
}

// openDashboard also fails the test if the page ever throws, breaks its content security policy or asks another origin for anything.
func openDashboard(t *testing.T, a *agent, hash string) browser {
	t.Helper()
	b, home := newBrowser(t), "http://"+a.client.Address+"/"
	var mu sync.Mutex
	var faults []string
	requests := 0
	lab.Must(t, chromedp.Listen(b.ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch event := event.(type) {
		case *network.EventRequestWillBeSent:
			requests++
			if !strings.HasPrefix(event.Request.URL, home) {
				faults = append(faults, "a request for "+event.Request.URL)
			}
		case *runtime.EventExceptionThrown:
			faults = append(faults, "an exception: "+event.ExceptionDetails.Exception.Description)
		case *log.EventEntryAdded:
			if event.Entry.Source == "security" {
				faults = append(faults, event.Entry.Text)
			}
		}
	}))
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		if len(faults) > 0 || requests == 0 {
			t.Errorf("the page made %d requests, and has these faults: %q", requests, faults)
		}
	})
	a.await("the agent to listen", func(status.Status) bool { return true })
	b.do(chromedp.Navigate(home + hash))
	return b
}

func (b browser) do(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	lab.Must(b.t, chromedp.Do(b.ctx, action))
}

func evaluate[T any](b browser, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	lab.Must(b.t, err)
	return value
}

// visit returns once the dashboard has left its last page, so that no check can pass on that one.
func (b browser) visit(hash string) {
	b.t.Helper()
	const script = `new Promise((resolve) => { onhashchange = () => resolve(true); location.hash = %q })`
	evaluate[bool](b, fmt.Sprintf(script, hash))
}

func (b browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// tabTo presses Tab until the focus is on a match of the selector.
func (b browser) tabTo(selector string) {
	b.t.Helper()
	for range 30 {
		b.press(kb.Tab)
		if evaluate[bool](b, fmt.Sprintf("document.activeElement.matches(%q)", selector)) {
			return
		}
	}
	b.t.Fatalf("the Tab key does not reach %s", selector)
}

func (b browser) await(condition string) {
	b.t.Helper()
	awaitEqual(b.t, condition, func() bool { return evaluate[bool](b, condition) }, true)
}

// awaitText waits until the visible matches of the selector have all of the words between them.
func (b browser) awaitText(selector string, words ...string) {
	b.t.Helper()
	const script = `[...document.querySelectorAll(%q)].filter((node) => node.checkVisibility()).map((node) => node.textContent).join("\n")`
	lab.Await(b.t, fmt.Sprintf("%q in %s", words, selector), func() error {
		if text := evaluate[string](b, fmt.Sprintf(script, selector)); !hasAll(text, words...) {
			return fmt.Errorf("it has %q", text)
		}
		return nil
	})
}

// awaitRefresh waits until a poll has been drawn. A poll is two requests, and none starts before the last is drawn.
func (b browser) awaitRefresh() {
	b.t.Helper()
	evaluate[bool](b, "performance.clearResourceTimings(), true")
	b.await(`performance.getEntriesByType("resource").length > 2`)
}
