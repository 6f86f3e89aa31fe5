package notify

import (
	"encoding/json"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Format is the form in which a receiver takes its messages.
type Format string

// Values implements [tree.Enum].
func (Format) Values() (values []string) {
	for _, format := range slices.Sorted(maps.Keys(services)) {
		values = append(values, string(format))
	}
	return values
}

// service is what takes messages of one format.
type service struct {
	render func(message) content
	// interval is the time between messages, once a burst is used up.
	interval time.Duration
	// domains are those by which the service is recognized.
	domains []string
}

var services = map[Format]service{
	"json": {renderJSON, time.Second, nil},
	// Slack takes a message a second, and Discord gives its limit in each refusal. People read more slowly than either.
	"slack":   {renderSlack, 10 * time.Second, []string{"hooks.slack.com", "hooks.slack-gov.com"}},
	"discord": {renderDiscord, 10 * time.Second, []string{"discord.com", "discordapp.com"}},
	// Teams' tightest limit is 150 messages in two hours.
	"teams": {renderTeams, time.Minute, []string{"api.powerplatform.com", "logic.azure.com"}},
	// An ntfy server allows a request each 5 s by default.
	"ntfy": {renderNtfy, 10 * time.Second, []string{publicNtfy}},
}

const (
	publicNtfy = "ntfy.sh"
	// publicNtfyInterval makes 240 messages a day. With one burst, that is the 250 which the public server allows.
	publicNtfyInterval = 6 * time.Minute
)

func isInDomain(u *url.URL, domain string) bool {
	return strings.HasSuffix("."+strings.ToLower(u.Hostname()), "."+domain)
}

// formatOf recognizes a service by its host.
func formatOf(u *url.URL) Format {
	for format, s := range services {
		if slices.ContainsFunc(s.domains, func(domain string) bool { return isInDomain(u, domain) }) {
			return format
		}
	}
	return "json"
}

func (e endpoint) interval() time.Duration {
	if isInDomain(e.url, publicNtfy) {
		return publicNtfyInterval
	}
	return services[e.format].interval
}

// content is a message in one format.
type content struct {
	body   []byte
	header http.Header
	// query is added to the URL's own.
	query string
}

func asJSON[Payload any](payload Payload) content {
	body, _ := json.Marshal(payload) // no payload has a value that could fail
	return content{body: body, header: http.Header{"Content-Type": {"application/json"}}}
}

func renderJSON(m message) content { return asJSON(m) }

// inCodeBlock puts lines where Markdown, mentions and links are shown as they are. No line may have a backtick.
func inCodeBlock(lines []string) string { return "```\n" + strings.Join(lines, "\n") + "\n```" }

// Slack reads whatever is in angle brackets as a mention or a link, even in a code block.
var slackEscape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")

func renderSlack(m message) content {
	// A section's text may have 3,000 characters.
	const size = 2900
	type textObject struct {
		Type string `json:"type"`
		Text string `json:"text"`
		// Verbatim keeps Slack from making mentions and links of bare words such as @here.
		Verbatim bool `json:"verbatim"`
	}
	type block struct {
		Type string     `json:"type"`
		Text textObject `json:"text"`
	}
	type payload struct {
		// Text is what a push notification shows.
		Text        string  `json:"text"`
		Blocks      []block `json:"blocks"`
		UnfurlLinks bool    `json:"unfurl_links"`
		UnfurlMedia bool    `json:"unfurl_media"`
	}
	section := func(markdown string) block { return block{"section", textObject{"mrkdwn", markdown, true}} }
	summary := slackEscape.Replace(m.Summary)
	return asJSON(payload{Text: summary, Blocks: []block{section("*" + summary + "*"), section(inCodeBlock(m.lines(size, slackEscape)))}})
}

var discordEscape = strings.NewReplacer("`", "'")

func renderDiscord(m message) content {
	// The content may have 2,000 characters.
	const size = 1950
	const suppressEmbeds = 1 << 2
	type allowedMentions struct {
		Parse []string `json:"parse"`
	}
	type payload struct {
		Content         string          `json:"content"`
		AllowedMentions allowedMentions `json:"allowed_mentions"`
		Flags           int             `json:"flags"`
	}
	title := "**" + strings.ReplaceAll(m.Summary, "_", `\_`) + "**\n"
	c := asJSON(payload{title + inCodeBlock(m.lines(size-len(title), discordEscape)), allowedMentions{Parse: []string{}}, suppressEmbeds})
	// Without this, Discord answers before it has saved the message, and reports no failure.
	c.query = "wait=true"
	return c
}

// A text run has no Markdown, but two braces start a function in it.
var teamsEscape = strings.NewReplacer("{{", "{ { ", "://", "[:]//")

// renderTeams makes an Adaptive Card, for the trigger "When a Teams webhook request is received".
func renderTeams(m message) content {
	// A message may have 28 KB, and JSON can make six bytes of one.
	const size = 3500
	type textRun struct {
		Type   string `json:"type"`
		Text   string `json:"text"`
		Weight string `json:"weight,omitempty"`
	}
	type richTextBlock struct {
		Type    string    `json:"type"`
		Inlines []textRun `json:"inlines"`
	}
	type card struct {
		Type    string          `json:"type"`
		Schema  string          `json:"$schema"`
		Version string          `json:"version"`
		Body    []richTextBlock `json:"body"`
	}
	type attachment struct {
		ContentType string `json:"contentType"`
		Content     card   `json:"content"`
	}
	type payload struct {
		Type        string       `json:"type"`
		Attachments []attachment `json:"attachments"`
	}
	paragraph := func(text, weight string) richTextBlock {
		return richTextBlock{"RichTextBlock", []textRun{{"TextRun", text, weight}}}
	}
	body := []richTextBlock{paragraph(m.Summary, "Bolder")}
	for _, line := range m.lines(size, teamsEscape) {
		body = append(body, paragraph(line, ""))
	}
	adaptive := card{"AdaptiveCard", "http://adaptivecards.io/schemas/adaptive-card.json", "1.2", body}
	return asJSON(payload{"message", []attachment{{"application/vnd.microsoft.card.adaptive", adaptive}}})
}

// ntfy shows plain text, in which its apps make a link of each URL.
var ntfyEscape = strings.NewReplacer("://", "[:]//")

func renderNtfy(m message) content {
	// A body of 4,096 bytes or more becomes an attachment, and a push to a phone has less room than that.
	const size = 2500
	header := http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "Title": {mime.BEncoding.Encode("utf-8", m.Summary)}}
	switch m.status() {
	case firing:
		header.Set("Priority", "high")
		header.Set("Tags", "warning")
	case resolved:
		header.Set("Tags", "white_check_mark")
	case scaled:
		header.Set("Priority", "low")
	}
	return content{body: []byte(strings.Join(m.lines(size, ntfyEscape), "\n")), header: header}
}
