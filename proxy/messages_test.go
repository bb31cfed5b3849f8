package proxy_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"thinkwire/proxytest"
)

const (
	messageStart = `{"type":"message_start","message":{"id":"msg_1","content":[],"usage":{"input_tokens":3}}}`
	messageStop  = `{"type":"message_stop"}`
)

func messageTextStart(index int) string { return messageBlockStart(index, `{"type":"text","text":""}`) }

func messageBlockStart(index int, block string) string {
	return fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, block)
}

func messageDelta(index int, text string) string {
	return fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{"type":"text_delta","text":%q}}`, index, text)
}

func messageBlockStop(index int) string {
	return fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, index)
}

func messageEnd(tokens int) string {
	return fmt.Sprintf(`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":%d}}`, tokens)
}

func TestMessagesOmittedThinkingKeepsAnEmptyBlock(t *testing.T) {
	t.Parallel()
	for _, parser := range []bool{false, true} {
		engine := (&proxytest.Engine{Opened: true, Parser: parser}).WithAPIs().Start(t)
		p := proxytest.Start(t, engine.URL, "")
		for _, form := range blocksForms {
			got := p.Blocks(proxytest.Messages, proxytest.Ask("sec|ret|</think>|Four", form, `"thinking":{"type":"adaptive","display":"omitted"}`))
			wantBlocks(t, got, "reasoning: ", "answer: Four")
			if wantBlocksCount(t, got, 2, false); strings.Contains(got.Body, "sec") || strings.Contains(got.Body, "c0ffee") != parser {
				t.Errorf("want the signature and no text in\n%s", got.Body)
			}
		}
		if sent := engine.Requests(proxytest.Messages)[0].Body.Get("thinking").Raw; sent != `{"type":"adaptive"}` {
			t.Errorf("the backend got %s", sent)
		}
	}
}

func TestMessagesThinkingSwitchFollowsTheServer(t *testing.T) {
	t.Parallel()
	const disabled, argument = `"thinking":{"type":"disabled"}`, `"chat_template_kwargs":{"enable_thinking":false}`
	for _, test := range []struct{ dialect, member, want string }{
		{"vllm", disabled, "answer: Hm"},
		{"ollama", disabled, "answer: Hm"},
		{"llamacpp", disabled, "reasoning: Hm"},
		{"sglang", disabled, "reasoning: Hm"}, // it has no parser
		{"sglang", argument, "reasoning: Hm"},
	} {
		t.Run(test.dialect, func(t *testing.T) {
			engine := (&proxytest.Engine{Dialect: test.dialect, Opened: true}).WithAPIs().Start(t)
			wantBlocks(t, proxytest.Start(t, engine.URL, "").Blocks(proxytest.Messages, proxytest.Ask("Hm", test.member)), test.want)
		})
	}
}

func TestMessagesEndWithoutAStopReason(t *testing.T) {
	t.Parallel()
	undecided := func(tokens int) string { return strings.Replace(messageEnd(tokens), `"end_turn"`, "null", 1) }
	p := openedOn(t, proxytest.Messages, "vllm", "", "", messageStart, messageTextStart(0), messageDelta(0, "ab"), undecided(2),
		messageDelta(0, "</think>4"), messageBlockStop(0), undecided(4), `{"type":"ping"}`, messageStop)
	got := p.Blocks(proxytest.Messages, proxytest.Ask("", blocksStreamed))
	wantBlocks(t, got, "reasoning: ab", "answer: 4")
	wantBlocksCount(t, got, 2, false)
	if strings.Count(got.Body, "event: message_delta") != 2 || got.Events[len(got.Events)-2].Raw != got.Final.Raw {
		t.Errorf("want both deltas, the second just before the end, in\n%s", got.Body)
	}
	if line := p.UsageLines(1)[0]; line.Get("completion_tokens").Int() != 4 {
		t.Errorf("the usage log has %s", line.Raw)
	}
}

func TestMessagesBudgetGoesOnlyToServersThatTakeIt(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		dialect string
		parser  bool
		want    string // whether each of two requests had it
	}{
		{"vllm", false, "false false "},
		{"vllm", true, "false true "},
		{"sglang", false, "false false "},
		{"llamacpp", false, "true true "},
	} {
		engine := (&proxytest.Engine{Dialect: test.dialect, Parser: test.parser, Opened: true}).WithAPIs().Start(t)
		p := proxytest.Start(t, engine.URL, "")
		var got string
		for i := range 2 {
			p.Blocks(proxytest.Messages, proxytest.Ask("Hm|</think>|Four", `"thinking":{"type":"enabled","budget_tokens":1024}`))
			got += fmt.Sprint(engine.Requests(proxytest.Messages)[i].Body.Get("thinking").Exists(), " ")
		}
		if got != test.want {
			t.Errorf("%s, parser %t: got %q, want %q", test.dialect, test.parser, got, test.want)
		}
	}
}

func TestMessagesStartAfreshOnlyAfterAToolThatTheServerRan(t *testing.T) {
	t.Parallel()
	for kind, want := range map[string][]string{
		"server_tool_use": {"reasoning: a", "server_tool_use", "reasoning: b", "answer: c"},
		"tool_use":        {"reasoning: a", "call: f ", "answer: <think>b</think>c"},
	} {
		p := scriptedOn(t, proxytest.Messages, "", proxytest.NamedEvents(messageStart,
			messageBlockStart(0, `{"type":"text","text":"<think>a"}`), messageDelta(0, "</think>"), messageBlockStop(0),
			messageBlockStart(1, `{"type":"`+kind+`","name":"f"}`), messageBlockStop(1),
			messageTextStart(2), messageDelta(2, "<think>b</think>c"), messageBlockStop(2), messageEnd(9), messageStop))
		wantBlocks(t, p.Blocks(proxytest.Messages, proxytest.Ask("", blocksStreamed)), want...)
	}
}

func TestMessagesUnknownMembers(t *testing.T) {
	t.Parallel()
	const block = `{"type":"text","text":"<think>Hm</think>Four","raw":"secret"}`
	for form, handler := range map[string]http.HandlerFunc{
		proxytest.Whole: proxytest.Reply(http.StatusOK, `{"debug":"secret","content":[`+block+`,{"type":"redacted_thinking","data":"secret"}]}`),
		blocksStreamed: proxytest.NamedEvents(messageStart, messageBlockStart(0, block), messageBlockStop(0), `{"type":"debug","text":"secret"}`,
			messageBlockStart(1, `{"type":"redacted_thinking","data":"secret"}`), messageBlockStop(1), messageEnd(9), messageStop),
	} {
		got := scriptedOn(t, proxytest.Messages, "", handler).Blocks(proxytest.Messages, proxytest.Ask("", form))
		if wantBlocks(t, got, "reasoning: Hm", "answer: Four", "redacted_thinking"); strings.Count(got.Body, "secret") != 3 {
			t.Errorf("members are missing from\n%s", got.Body)
		}
		got = scriptedOn(t, proxytest.Messages, blocksEnforced, handler).Blocks(proxytest.Messages, proxytest.Ask("", form))
		if wantBlocks(t, got, "answer: Four"); strings.Contains(got.Body, "secret") {
			t.Errorf("the reasoning shows in\n%s", got.Body)
		}
	}
}
