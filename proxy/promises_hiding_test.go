package proxy_test

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

const length = `"finish_reason":"length"`

// gateway starts a proxy in front of a server of unknown kind that sends those events.
func gateway(t testing.TB, settings string, events ...string) *proxytest.Proxy {
	return serve(t, &engine{Dialect: "openai", Handlers: proxytest.OnChat(proxytest.Events(events...))}, settings)
}

// contents returns an event for each piece of text between bars, and then the end.
func contents(text, finish string) (events []string) {
	for _, piece := range script(text)(gjson.Result{}, 0) {
		events = append(events, content(piece))
	}
	return append(events, delta("", finish), "[DONE]")
}

func withheld(p *proxytest.Proxy, line int) bool {
	return p.UsageLines(line)[line-1].Get("actions").Raw == `["withheld"]`
}

func TestTextOfUnknownStartIsHeldUntilSomethingSettlesIt(t *testing.T) {
	for name, tc := range map[string]struct {
		text, finish, member, answer string
		withheld                     bool
	}{
		"a closer":                      {text: "secret|</thi|nk>|4", finish: stop, answer: "4"},
		"a closer, and then the limit":  {text: "secret|</think>|4", finish: length, answer: "4"},
		"an opener":                     {text: "<thi|nk>|secret|</think>|4", finish: stop, answer: "4"},
		"an opener, and no closer":      {text: "\n|<think>|secret", finish: stop},
		"another format's closer":       {text: "secret|</seed:|think>|4", finish: stop, answer: "4"},
		"that in the last chunk":        {text: "secret[/THINK]4", finish: stop, answer: "4"},
		"another format's opener":       {text: "[TH|INK]|secret", finish: stop},
		"a closer in prose":             {text: "secret |Here is my response:|4", finish: stop, answer: "4"},
		"that prose before a closer":    {text: "Here is my response:|secret|</think>|4", finish: stop, answer: "4"},
		"a header":                      {text: "<¦channel¦>|analysis<¦message¦>|secret|<¦end¦><¦start¦>assistant<¦channel¦>final<¦message¦>|4", finish: stop, answer: "4"},
		"a natural end":                 {text: "The|\n\n| answer <", finish: stop, answer: "The\n\n answer <"},
		"the limit":                     {text: "secret", finish: length, withheld: true},
		"a stop that is the limit":      {text: "sec|ret", finish: stop, member: `"max_tokens":2`, withheld: true},
		"an end without a reason":       {text: "secret", finish: `"finish_reason":null`, withheld: true},
		"a stop token of the client's":  {text: "secret", finish: stop, member: `"stop_token_ids":[7]`, withheld: true},
		"a stop at the closer":          {text: "secret", finish: stop, member: `"stop":"</think>"`, withheld: true},
		"a stop string in the thought":  {text: "secret END|</think>|4", finish: stop, member: `"stop":"END"`, answer: "4"},
		"a stop string in the answer":   {text: "4 |END| 5", finish: stop, member: `"stop":"END"`, answer: "4 "},
		"a grammar that may be ignored": {text: "{secret|</think>|{}", finish: stop, member: `"response_format":{"type":"json_object"}`, answer: "{}"},
	} {
		t.Run(name, func(t *testing.T) {
			p := gateway(t, "", contents(tc.text, tc.finish)...)
			got := p.Chat(ask("", proxytest.Streamed, hide, `"seed":1`+strings.TrimSuffix(","+tc.member, ",")))
			if got.Content != tc.answer || strings.Contains(got.Body, "sec") || withheld(p, 1) != tc.withheld {
				t.Errorf("got %s%s", got.Body, p.UsageLines(1)[0].Raw)
			}
		})
	}
}

func TestAFormatThatIsVouchedForIgnoresOtherClosers(t *testing.T) {
	p := gateway(t, core("format: think"), contents("a [/THINK]|secret|</think>|4", stop)...)
	if got := p.Chat(ask("", proxytest.Streamed, hide)); got.Content != "4" {
		t.Errorf("got %s", got.Body)
	}
}

// firstAnswerBeforeTheEnd reports whether a client gets "4" while the backend has
// yet to send its finish. Another choice's role shows that the proxy has read that far.
func firstAnswerBeforeTheEnd(t *testing.T, e *engine, settings, tokens string, members ...string) bool {
	release := make(chan struct{})
	defer close(release)
	source := &engine{Dialect: e.Dialect, Version: e.Version, Opened: e.Opened, Markers: e.Markers, Root: e.Root, Lenient: true, Script: script(tokens)}
	if e.Handlers == nil {
		e.Handlers = map[string]http.HandlerFunc{}
	}
	for _, path := range []string{"/tokenize", "/detokenize", "/v1/tokenize", "/v1/detokenize"} {
		if e.Handlers[path] == nil {
			e.Handlers[path] = source.ServeHTTP
		}
	}
	e.Handlers[chatRoute] = func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		before, _, _ := strings.Cut(record(source, r), `"finish_reason":"stop"`)
		proxytest.Write(w, before[:strings.LastIndex(before, "\n\n")+2]+`data: {"choices":[{"index":1,"delta":{"role":"other"}}]}`+"\n\n")
		<-release
	}
	response := serve(t, e, settings).Send(http.MethodPost, chatRoute, ask("", append(members, proxytest.Streamed)...))
	defer func() { _ = response.Body.Close() }()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if answered := strings.Contains(lines.Text(), `"content":"4"`); answered || strings.Contains(lines.Text(), "other") {
			return answered
		}
	}
	t.Fatal("the stream ended")
	return false
}

func TestWhichAnswersWait(t *testing.T) {
	const off = `"chat_template_kwargs":{"enable_thinking":false}`
	for name, tc := range map[string]struct {
		engine           *engine
		settings, tokens string
		members          []string
		flows            bool
	}{
		"vllm, thinking off":             {&engine{Opened: true}, "", "4", []string{hide, off}, true},
		"vllm, no thought":               {&engine{}, "", "4", []string{hide}, true},
		"vllm, under enforce":            {&engine{}, enforce, "4", nil, true},
		"vllm, an unknown member":        {&engine{}, "", "4", []string{hide, `"x":1`}, true},
		"an old vllm, by effort":         {&engine{Opened: true, Version: "0.34.0"}, "", "4", []string{hide, `"reasoning_effort":"none"`}, true},
		"a model that does not reason":   {&engine{Markers: []string{"<a>", "<b>"}}, "", "4", []string{hide}, true},
		"sglang, thinking off":           {&engine{Dialect: "sglang", Opened: true}, "", "4", []string{hide, off}, true},
		"sglang, an unknown member":      {&engine{Dialect: "sglang"}, "", "4", []string{hide, `"x":1`}, false},
		"vllm without tokenizer routes":  {&engine{Handlers: map[string]http.HandlerFunc{"/tokenize": http.NotFound}}, "", "4", []string{hide}, false},
		"a gateway":                      {&engine{Dialect: "openai"}, "", "4", []string{hide}, false},
		"a gateway, not hiding":          {&engine{Dialect: "openai"}, "", "4", nil, true},
		"a gateway, after a closer":      {&engine{Dialect: "openai"}, "", "a|</think>|4", []string{hide}, true},
		"a gateway, after another":       {&engine{Dialect: "openai"}, "", "a|</seed:think>|4", []string{hide}, true},
		"a gateway with a start set":     {&engine{Dialect: "openai"}, core("start: outside"), "4", []string{hide}, true},
		"that start, moved by a request": {&engine{Dialect: "openai"}, core("start: outside"), "4", []string{hide, `"reasoning_effort":"low","chat_template":"x"`}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if firstAnswerBeforeTheEnd(t, tc.engine, tc.settings, tc.tokens, tc.members...) != tc.flows {
				t.Errorf("the answer should flow: %v", tc.flows)
			}
		})
	}
}

func TestHeldTextKeepsTheLineAlive(t *testing.T) {
	talks := func(w http.ResponseWriter, r *http.Request) {
		for w.Header().Set("Content-Type", "text/event-stream"); r.Context().Err() == nil; time.Sleep(time.Millisecond) {
			proxytest.Write(w, "data: "+content("secret")+"\n\n")
		}
	}
	p := serve(t, &engine{Dialect: "openai", Handlers: proxytest.OnChat(talks)}, "heartbeat: {interval: 20ms}")
	response := p.Send(http.MethodPost, chatRoute, ask("", proxytest.Streamed, hide))
	defer func() { _ = response.Body.Close() }()
	if line, _ := bufio.NewReader(response.Body).ReadString('\n'); line != ": keep-alive\n" {
		t.Errorf("got %q", line)
	}
}

func TestWhoDecidesOnHiding(t *testing.T) {
	for _, tc := range []struct {
		options, member string
		plain           bool // the model does not reason
		status          int
		reasoning       string
	}{
		{"default: true, enforce: true", hide, false, 200, "a"},
		{"default: false, enforce: true", `"seed":1`, true, 503, ""},
	} {
		e := &engine{}
		if tc.plain {
			e.Markers = []string{"<a>", "<b>"}
		}
		got := serve(t, e, "stages: {reasoning_split: , include_reasoning: {"+tc.options+"}}").Chat(ask("<think>|a|</think>|4", tc.member))
		if got.Status != tc.status || got.Reasoning != tc.reasoning {
			t.Errorf("%s: got %s", tc.options, got.Body)
		}
	}
}

func TestHidingTakesStopStringsOnlyWhereAnEndCouldBeMistaken(t *testing.T) {
	for name, tc := range map[string]struct {
		engine   *engine
		settings string
		taken    bool
	}{
		"a server that names its stops": {&engine{Dialect: "sglang"}, "", false},
		"that, without look-ups":        {&engine{Dialect: "sglang", Key: "k"}, "upstream: {dialect: sglang}", true},
		"one that does not name them":   {&engine{Dialect: "llamacpp"}, "", true},
		"that, with a declared start":   {&engine{Dialect: "llamacpp"}, core("start: outside"), false},
		"no splitter":                   {&engine{Dialect: "openai"}, "stages: {include_reasoning: }", false},
	} {
		got := serve(t, tc.engine, tc.settings).Chat(ask("4|END|5", hide, `"stop":"END"`))
		if got.Content != "4" || has("stop")(tc.engine.LastChat()) == tc.taken {
			t.Errorf("%s: sent %s; got %s", name, tc.engine.LastChat().Raw, got.Body)
		}
	}
}

func TestHeldTextIsBounded(t *testing.T) {
	const settings = "limits: {reply_body: 1KiB}\n"
	long := strings.Repeat("secret|", 200)
	for name, p := range map[string]*proxytest.Proxy{
		"an unknown start": gateway(t, settings, contents(long, stop)...),
		"a tool opener":    gateway(t, settings+core("format: qwen3, start: inside"), contents("a|<tool_call>|"+long, stop)...),
		"a repeated block": gateway(t, settings, append([]string{delta(`"reasoning":"a"`)}, contents("<think>|"+long, stop)...)...),
	} {
		if got := p.Chat(ask("", proxytest.Streamed, hide, tools)); !strings.Contains(got.Error.Raw, "limits.reply_body") || strings.Contains(got.Body, "secret") {
			t.Errorf("%s: got %s", name, got.Body)
		}
	}
	if got := gateway(t, settings, contents(long, stop)...).Chat(ask("", proxytest.Streamed)); !got.Done {
		t.Errorf("a reply that does not hide: got %s", got.Body)
	}
}

func TestHiddenReasoningIsNotRepeatedInTheAnswer(t *testing.T) {
	both := func(thought, text string) string {
		return delta(`"reasoning":` + quote(thought) + `,"content":` + quote(text))
	}
	for name, tc := range map[string]struct {
		events []string
		answer string
	}{
		"with its markers":    {[]string{both("secret", "<think>secret"), content("</think>4")}, "4"},
		"without an opener":   {[]string{both("sec", "sec"), both("ret", "ret"), content("</th"), content("ink>4")}, "4"},
		"without any marker":  {[]string{both("sec", "sec"), both("ret", "ret"), content("4")}, "4"},
		"and never closed":    {[]string{both("secret", "<think>secret")}, ""},
		"in other markers":    {[]string{both("secret", "[THINK]secret"), content("[/THINK]4")}, "4"},
		"after a tool opener": {[]string{both("a", ""), content("<tool_"), content("call> is secret"), content("</think>4")}, "4"},
		"after a parsed call": {[]string{both("a", ""), call(0, "secret"), content("No, secret.</think>4")}, "4"},
		"as a list of parts": {[]string{
			delta(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"secret"}]}]`),
			delta(`"content":[{"type":"new","text":"secret"},{"type":"text","text":"4"}]`),
		}, "4"},
		"in members of its own": {[]string{
			with(delta(`"reasoning":"a","provider_specific_fields":{"reasoning":"secret"},"reasoning_items":[{"summary":"secret"}],"audio":{"transcript":"secret"}`,
				`"x":{"secret":1,"Secret":[1]}`), `"x_debug":"secret"`),
			content("4"), totals(2, `"note":"secret"`), `{"choices":[],"timings":{"last":"secret"}}`,
		}, "4"},
		"an answer that is like the end of the thought": {[]string{both("so", ""), both("4", "4")}, "4"},
	} {
		p := gateway(t, core("format: auto")+"models: [{match: q, stages: {reasoning_split: {format: qwen3}}}]", append(tc.events, delta("", stop), "[DONE]")...)
		model := map[bool]string{true: "q", false: "m"}[strings.HasPrefix(name, "after")]
		got := p.Chat(`{"model":"` + model + `","stream":true,` + hide + `,"messages":[]}`)
		if got.Content != tc.answer || strings.Contains(got.Body, "sec") || len(got.Calls) > 0 {
			t.Errorf("%s: got %s", name, got.Body)
		}
	}
}

// call returns a chunk with a call that the backend has parsed.
func call(index int, argument string, more ...string) string {
	return delta(fmt.Sprintf(`"tool_calls":[{"index":%d,"x":"secret","function":{"name":"f","arguments":%s}}]`, index, quote(`{"a":"`+argument+`"}`)), more...)
}

func TestAToolOpenerInAnOpenBlockSettlesNothing(t *testing.T) {
	p := serve(t, &engine{Opened: true, Root: "qwen3", Markers: []string{"<think>", "</think>", "<tool_call>", "</tool_call>"}}, "")
	lines := 0
	for _, form := range forms {
		const quoted = "the\n|<tool_call>| tag is secret|</think>|4"
		want{"the\n<tool_call> tag is secret", "4", 3}.check(t, p.Chat(ask(quoted, form, tools)))
		lines++
		for _, tc := range []struct {
			tokens, member, answer string
			count                  int
		}{
			{quoted, `"seed":1`, "4", 3},
			{quoted, `"stop":"a long stop string"`, "4", 3},
			{"a|<tool_call>|\n{}\n|</tool_call>", `"seed":1`, "<tool_call>\n{}\n</tool_call>", 1},
			{"a|<tool_call>|\n{secret}\n|</tool_call>|b", `"max_tokens":4`, "", 1},
			{"a|<tool_call>| is secret>", `"seed":1`, "", 1},
			{"a|<tool_call>|{}|</tool_call>|secret|<tool_call>|{}|</tool_call>", `"seed":1`, "", 1},
		} {
			got := p.Chat(ask(tc.tokens, form, tools, hide, tc.member, `"logprobs":true`))
			want{"", tc.answer, tc.count}.check(t, got)
			if lines++; strings.Contains(got.Body, "secret") || withheld(p, lines) != (tc.answer == "") {
				t.Errorf("%s: got %s", tc.tokens, got.Body)
			}
		}
	}
}

func TestCallsThatAParserTookFromTheThoughtAreDropped(t *testing.T) {
	const opener, callOpener, callCloser = proxytest.OpenerID, 2, 3
	markers := []string{"<think>", "</think>", "<tool_call>", "</tool_call>"}
	finish := `"finish_reason":"tool_calls"`
	whole := `{"choices":[{"message":{"content":"<think>a","tool_calls":[{"function":{"name":"f","arguments":"secret"}},{"function":{"name":"f","arguments":"{}"}}]},` +
		ids(opener, 9, callOpener, 9, callCloser, proxytest.CloserID, callOpener, 9, callCloser, 4) + `,` + finish + `}]}`
	cutOff := `{"choices":[{"message":{"content":"<think>a</think>","tool_calls":[{"function":{"name":"f","arguments":"secret"}}]},` +
		ids(opener, 9, callOpener, 9, callCloser, proxytest.CloserID) + `,` + finish + `}]}`
	drafted := []string{content("<think>a", ids(opener, 9)), call(0, "secret", ids(callOpener, 9, callCloser)), content("</think>", ids(proxytest.CloserID))}
	for name, tc := range map[string]struct {
		handler http.HandlerFunc
		calls   int
	}{
		"a real one follows": {proxytest.Events(append(drafted, call(1, "", ids(callOpener, 9, callCloser, 4), finish), "[DONE]")...), 1},
		"none follows":       {proxytest.Events(append(drafted, content("4", ids(9, 4), finish), "[DONE]")...), 0},
		"whole":              {proxytest.Reply(200, whole), 1},
		"ids end at closer":  {proxytest.Reply(200, cutOff), 0},
	} {
		e := &engine{Root: "qwen3", Markers: markers, Handlers: proxytest.OnChat(tc.handler)}
		got := serve(t, e, "").Chat(ask("", tools, hide))
		finished := got.Finish == map[int]string{0: "stop", 1: "tool_calls"}[tc.calls]
		if len(got.Calls) != tc.calls || strings.Contains(got.Body, "secret") || strings.Contains(got.Body, `"index":1`) || !finished {
			t.Errorf("%s: got %s", name, got.Body)
		}
	}
}

func TestErrorsThatCanQuoteTheOutputAreWithheld(t *testing.T) {
	for _, tc := range []struct {
		status          int
		message, member string
		passes          bool
	}{
		{400, "secret", "", false},
		{400, "temperature: failed to parse secret", `,"temperature":1`, false},
		{400, "temperature secret</think>", `,"temperature":1`, false},
		{400, "bad temperature: secret", `,"temperature":1,` + tools, false},
		{400, "input_value='secret context length'", "", false},
		{500, "secret", "", false},
		{400, "temperature must be at most 2", `,"temperature":3`, true},
		{400, "This model's maximum context length is 8 tokens. You asked for 9 output tokens.", "," + tools, true},
		{400, "the image is broken", `,"stream":true`, true},
		{400, "Unsupported parameter: use max_completion_tokens", "," + tools, true},
		{400, "Invalid model name passed in model=nope", "", true},
		{429, "slow down", "", true},
	} {
		p := serve(t, &engine{Handlers: proxytest.OnChat(proxytest.Reply(tc.status, `{"error":{"message":`+quote(tc.message)+`}}`))}, "")
		got := p.Chat(ask("", hide+tc.member))
		if passed := got.Error.Get("message").Str == tc.message; got.Status != tc.status || passed != tc.passes || withheld(p, 1) == passed {
			t.Errorf("%s: got %d %s", tc.message, got.Status, got.Body)
		}
	}
	got := gateway(t, "", content("a"), `{"error":{"message":"secret"}}`).Chat(ask("", proxytest.Streamed, hide))
	if !got.Error.Exists() || strings.Contains(got.Body, "secret") {
		t.Errorf("got %s", got.Body)
	}
}

func TestMarkersThatTheBackendWillNotKeepWithholdTheReply(t *testing.T) {
	special := []string{"[THINK]", "[/THINK]"}
	for lenient, answer := range map[bool]string{true: "4", false: ""} {
		p := serve(t, &engine{Dialect: "openai", Lenient: lenient, Markers: special, Special: special}, core("format: mistral, start: outside"))
		got := p.Chat(ask("[THINK]|secret|[/THINK]|4", proxytest.Streamed, hide))
		if got.Content != answer || withheld(p, 1) == lenient {
			t.Errorf("got %s", got.Body)
		}
	}
	unnamed := serve(t, &engine{Dialect: "openai", Lenient: true, Markers: special, Special: special}, "")
	if got := unnamed.Chat(ask("[THINK]|secret|[/THINK]|4", proxytest.Streamed, hide)); got.Content != "4" {
		t.Errorf("an unknown format: got %s", got.Body)
	}
}

func TestTextThatTrailsItsTokensIsNotTakenForAnswer(t *testing.T) {
	logprobs := func(tokens ...string) string {
		return `"logprobs":{"content":[{"token":"` + strings.Join(tokens, `"},{"token":"`) + `"}]}`
	}
	for name, tc := range map[string]struct {
		dialect, member string
		events          []string
	}{
		"by the bytes of a stop string": {"vllm", `"stop":"问题："`, []string{
			content("", ids(9)), content("s", ids(proxytest.CloserID)), content("ecr", ids(9)), content("et", ids(9)), content("</think>4", ids(proxytest.EOSID), stop),
		}},
		"after half a character": {"sglang", `"logprobs":true,` + tools, []string{
			content("a", logprobs("a", "secret", "</think>", "\ufffd")), content("secret</think>4", logprobs("x"), stop),
		}},
		"within a character": {"vllm", `"n":1`, []string{
			content("a", ids(9)), content("秘</think></think>4", ids(99, proxytest.CloserID, 98, 97, proxytest.EOSID), stop),
		}},
	} {
		e := &engine{Dialect: tc.dialect, Opened: true, Handlers: proxytest.OnChat(proxytest.Events(append(tc.events, "[DONE]")...))}
		if got := serve(t, e, "").Chat(ask("", proxytest.Streamed, hide, tc.member)); got.Content != "4" || strings.Contains(got.Body, "secret") {
			t.Errorf("%s: got %s", name, got.Body)
		}
	}
}

func TestTokensInDoubtAreHidden(t *testing.T) {
	// The closer is among two tokens that nothing tells apart.
	both := `"logprobs":{"content":[{"token":"s"},{"token":"secret"}]}`
	got := gateway(t, "", delta(`"reasoning":"a","content":"the answer"`, both), delta("", stop), "[DONE]").Chat(ask("", proxytest.Streamed, hide))
	if got.Content != "the answer" || len(got.Logprobs) > 0 {
		t.Errorf("got %s", got.Body)
	}
	// Dynamo's logprobs can trail its ids.
	stray := with(content("4", `"logprobs":{"content":[{"token":"secret","token_id":8}]}`, stop), `"nvext":{"completion_token_ids":[9]}`)
	e := &engine{Dialect: "dynamo", Handlers: proxytest.OnChat(proxytest.Events(content("<think>a</think>"), stray, "[DONE]"))}
	if got := serve(t, e, "").Chat(ask("", proxytest.Streamed, hide, `"logprobs":true`)); got.Content != "4" || len(got.Logprobs) > 0 {
		t.Errorf("got %s", got.Body)
	}
}

func TestPaddingBeforeAParsedOpenerIsHiddenWithIt(t *testing.T) {
	const newline, answer, opener, closer, end = 0, 2, 3, 4, 5
	whole := `{"choices":[{"message":{"reasoning":"a","content":"4"},` + ids(newline, opener, 1, closer, answer, end) + `,` + stop + `}]}`
	e := &engine{Vocabulary: []string{"\n", "a", "4"}, Handlers: proxytest.OnChat(proxytest.Reply(200, whole))}
	if got := serve(t, e, "").Chat(ask("", hide, `"return_token_ids":true`)); !strings.Contains(got.Body, ids(answer, end)) {
		t.Errorf("got %s", got.Body)
	}
}

func TestAParsersEmptyBlockDoesNotCostTheAnswer(t *testing.T) {
	parser := map[string]http.HandlerFunc{"/model_info": proxytest.Reply(200, `{"reasoning_parser":"qwen3"}`)}
	p := serve(t, &engine{Dialect: "sglang", Opened: true, Parser: true, Handlers: parser}, "")
	for _, member := range []string{hide, `"seed":1`} {
		want{"", "The answer is 4.", -1}.check(t, p.Chat(ask("</think>|The answer| is 4.", proxytest.Streamed, member)))
	}
	// vLLM's Rust frontend parses before it holds text back for a stop string.
	events := []string{delta("", ids(proxytest.CloserID)), content("<", ids(8)), content("the answ", ids(9)), content("er", ids(proxytest.EOSID)), delta("", stop), totals(4), "[DONE]"}
	e := &engine{Opened: true, Handlers: proxytest.OnChat(proxytest.Events(events...))}
	want{"", "<the answer", 0}.check(t, serve(t, e, "").Chat(ask("", proxytest.Streamed, `"stop":"END"`)))
}

func TestAParserThatLeavesTheBlockEarlyShowsNoThought(t *testing.T) {
	t.Parallel()
	running := func(event string, n int) string { return with(event, usage(n)) }
	rest := []string{running(content(" secret", ids(8)), 2), running(content("</think>", ids(1)), 3), running(content("Four", ids(9)), 4), running(content("", ids(2), stop), 5), totals(5), "[DONE]"}
	for name, first := range map[string][]string{
		"after the first word": {with(content(""), `"prompt_token_ids":[5,0]`), running(delta(`"reasoning_content":"My"`, ids(7)), 1)},
		"after the opener":     {with(content(""), `"prompt_token_ids":[5,6]`)},
	} {
		e := &engine{Version: "0.10.2", Opened: len(first) > 1, Handlers: proxytest.OnChat(proxytest.Events(append(first, rest...)...))}
		if got := serve(t, e, core("")).Chat(ask("", proxytest.Streamed, tools, hide)); strings.Contains(got.Body, "secret") || got.Content != "Four" {
			t.Errorf("%s: got %s", name, got.Body)
		}
	}
	// Where it can, the proxy keeps that server's tool parser out of it.
	e := &engine{Version: "0.10.2", Opened: true, ToolParser: true, CallFormat: "hermes"}
	got := serve(t, e, "").Chat(ask(`Hm|</think>|<tool_call>{"name":"f","arguments":{}}</tool_call>`, proxytest.Streamed, tools))
	if len(got.Calls) != 1 || e.LastChat().Get("tool_choice").Str != "none" {
		t.Errorf("got %s for %s", got.Body, e.LastChat().Raw)
	}
}
