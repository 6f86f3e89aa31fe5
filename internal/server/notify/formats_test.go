package notify

import (
	"encoding/json"
	"fmt"
	"mime"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"hpad/internal/testutil/seeded"
)

func TestTheFormatIsRecognizedByTheHost(t *testing.T) {
	for address, want := range map[string]Format{
		"https://hooks.slack.com/services/T/B/x":                             "slack",
		"https://discord.com/api/webhooks/1/x":                               "discord",
		"https://Canary.Discord.com/api/webhooks/1/x":                        "discord",
		"https://a.61.environment.api.powerplatform.com:443/powerautomate/x": "teams",
		"https://prod-1.westus.logic.azure.com:443/workflows/x":              "teams",
		"https://ntfy.sh/x":              "ntfy",
		"https://notdiscord.com/ntfy.sh": "json",
		"http://127.0.0.1:8080":          "json",
	} {
		if to, err := (&Config{URL: address}).endpoint(); err != nil || to.format != want {
			t.Errorf("%s: got %s (%v), want %s", address, to.format, err, want)
		}
		if to, _ := (&Config{URL: address, Format: "ntfy"}).endpoint(); to.format != "ntfy" {
			t.Errorf("%s: the format that is set became %s", address, to.format)
		}
	}
}

func sample() message {
	since := time.Date(2026, 3, 14, 2, 10, 0, 0, time.UTC)
	m := Sender{Host: "box"}.message([]event{{
		Status: firing, Kind: atMaximum, Reason: "TooManyReplicas", Namespace: "shop", Policy: "web", Since: since,
		Message: "the metrics want 14 replicas, but maxReplicas allows no more than 10",
	}}, maxEvents)
	m.Time = since.Add(time.Minute)
	return m
}

func TestEachFormatHasTheShapeThatItsServiceTakes(t *testing.T) {
	const (
		summary = "hpad on box: held at the maximum (shop/web)"
		line    = "shop/web: TooManyReplicas: the metrics want 14 replicas, but maxReplicas allows no more than 10"
		block   = "```\\n" + line + "\\n```"
	)
	guide, err := os.ReadFile("../../../docs/guides/notifications.md")
	if err != nil {
		t.Fatal(err)
	}
	for format, want := range map[Format]string{
		"json": gjson.GetBytes(regexp.MustCompile("(?s)```json\n(.*?)```").FindSubmatch(guide)[1], "@ugly").Raw,
		"slack": `{"text":"` + summary + `","blocks":[{"type":"section","text":{"type":"mrkdwn","text":"*` + summary + `*","verbatim":true}},` +
			`{"type":"section","text":{"type":"mrkdwn","text":"` + block + `","verbatim":true}}],"unfurl_links":false,"unfurl_media":false}`,
		"discord": `{"content":"**` + summary + `**\n` + block + `","allowed_mentions":{"parse":[]},"flags":4}`,
		"teams": `{"type":"message","attachments":[{"contentType":"application/vnd.microsoft.card.adaptive","content":{"type":"AdaptiveCard",` +
			`"$schema":"http://adaptivecards.io/schemas/adaptive-card.json","version":"1.2","body":[` +
			`{"type":"RichTextBlock","inlines":[{"type":"TextRun","text":"` + summary + `","weight":"Bolder"}]},` +
			`{"type":"RichTextBlock","inlines":[{"type":"TextRun","text":"` + line + `"}]}]}}]}`,
		"ntfy": line,
	} {
		if got := string(services[format].render(sample()).body); got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", format, got, want)
		}
	}

	to, _ := (&Config{URL: "https://discord.com/api/webhooks/1/x?thread_id=2"}).endpoint()
	if request, _ := to.request(t.Context(), sample()); request.URL.RawQuery != "thread_id=2&wait=true" {
		t.Errorf("Discord's query is %s", request.URL.RawQuery)
	}
}

func TestManyEventsWithOneReasonShareALine(t *testing.T) {
	events := []event{{Status: resolved, Kind: invalid, Reason: "InvalidPolicy", Namespace: "shop", Subject: "job web", Message: "ended after 5m0s"}}
	for i := range 500 {
		events = append(events, event{Status: firing, Kind: noData, Reason: "NoData", Namespace: "a", Policy: fmt.Sprintf("%03d", i), Message: "down"})
	}
	events = append(events, event{Status: firing, Kind: atMaximum, Reason: "TooMany", Namespace: "b", Policy: "web", Message: "full"})
	m := Sender{Host: "box"}.message(events, maxEvents)
	got := m.Summary + "\n" + string(renderNtfy(m).body)
	want := `hpad on box: held at the maximum (b/web), no data (500 policies); resolved: a policy is not valid
a/000, a/001, a/002, a/003, a/004, a/005, a/006, a/007 and 492 more: NoData, such as a/000: down
b/web: TooMany: full
job web (namespace shop): resolved InvalidPolicy: ended after 5m0s`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// usersText is made of all that a chat service would act on.
var usersText = rapid.Custom(func(t *rapid.T) string {
	pieces := rapid.SampledFrom([]string{
		"@everyone", "<!channel>", "<@U1>", "<", "&", "`", "```", "\n", "\r\nActions: view", "# ", "[a](http://b.test)", "{{DATE(x)}}", "{", ":/", "/",
		"<at>a</at>", "\x1b[2J", "\u202e", "\xff", "日本語", "😀", `"`, " ",
	})
	return strings.Repeat(strings.Join(rapid.SliceOfN(pieces, 1, 4).Draw(t, "pieces"), ""), rapid.IntRange(1, 700).Draw(t, "repeats"))
})

func TestUsersTextStaysTextAndEachMessageFits(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		events := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) event {
			e := event{
				Status: rapid.SampledFrom([]eventStatus{firing, resolved, scaled}).Draw(t, "status"),
				Kind:   rapid.SampledFrom([]Kind{unreachable, ofAgent}).Draw(t, "kind"),
				Reason: fmt.Sprint("Reason", rapid.IntRange(0, 40).Draw(t, "reason")), Message: clip(usersText.Draw(t, "message")),
			}
			if rapid.Bool().Draw(t, "isPolicy") {
				e.Namespace, e.Policy = strings.Repeat("n_", 64), strings.Repeat("p_", 126)
			} else {
				e.Subject = clip(usersText.Draw(t, "subject"))
			}
			return e
		}), 1, 60).Draw(t, "events")
		m := Sender{Host: strings.Repeat("ö", 32), DryRun: true}.message(events, maxEvents)
		check := func(format string, holds bool, text string) {
			if !holds || !utf8.ValidString(text) || strings.ContainsAny(text, "\r\x1b\u202e") {
				t.Fatalf("%s, with %d bytes: %s", format, len(text), text)
			}
		}
		isOneCodeBlock := regexp.MustCompile("^(\\*\\*[^\n`@<]*\\*\\*\n)?```\n[^`]+\n```$").MatchString

		slack := gjson.ParseBytes(renderSlack(m).body)
		section := slack.Get("blocks.1.text.text").Str
		check("slack", len(section) <= 3000 && isOneCodeBlock(section) && !strings.ContainsAny(section, "<>"), section)
		check("slack's title", !strings.ContainsAny(slack.Get("text").Str, "<@`"), slack.Get("text").Str)

		discord := gjson.GetBytes(renderDiscord(m).body, "content").Str
		check("discord", utf8.RuneCountInString(discord) <= 2000 && isOneCodeBlock(discord), discord)

		teams := string(renderTeams(m).body)
		texts := gjson.Get(teams, "attachments.0.content.body.#.inlines.0.text").Raw
		check("teams", len(teams) <= 28_000 && json.Valid([]byte(teams)) && !strings.Contains(texts, "{{") && !strings.Contains(texts, "://"), teams)

		ntfy := renderNtfy(m)
		title, _ := new(mime.WordDecoder).DecodeHeader(ntfy.header.Get("Title"))
		check("ntfy", len(title)+len(ntfy.body) < 4000 && title == m.Summary && !strings.Contains(string(ntfy.body), "://"), string(ntfy.body))
	})
}
