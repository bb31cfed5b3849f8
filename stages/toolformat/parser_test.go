package toolformat

import (
	"strings"
	"testing"
)

// A spellingCase is a reply that the model ended. Without calls, all of it is answer.
type spellingCase struct{ name, format, text, calls, answer string }

var spellingCases = []spellingCase{
	{"arguments first", "hermes", `<tool_call>{"arguments": {"a": 1}, "name": "f"}</tool_call>`, `f{"a": 1}`, ""},
	{"arguments as a string", "granite4", `<tool_call>{"name": "f", "arguments": "{\"a\": 1}"}</tool_call>`, `f{"a": 1}`, ""},
	{"no arguments", "hermes", `<tool_call>{"name": "f"}</tool_call><tool_call>{"name": "g", "arguments": null}`, `f{} g{}`, ""},
	{"a closer left out before the next call", "hermes", `<tool_call>{"name": "f"}<tool_call>{"name": "g"}</tool_call>`, `f{} g{}`, ""},
	{"a bare line break in a string", "hermes", "<tool_call>{\"name\": \"f\", \"arguments\": {\"a\": \"x\ny\"}}", `f{"a": "x\ny"}`, ""},
	{"a call after a broken one", "hermes", `<tool_call>{oops}</tool_call> <tool_call>{"name": "f"}`, `f{}`, "<tool_call>{oops}</tool_call>"},
	{"a broken call after a good one", "hermes", `<tool_call>{"name": "f"} <tool_call>{"name": "g", "arguments": {"a"`, "f{}",
		` <tool_call>{"name": "g", "arguments": {"a"`},
	{name: "an envelope left open", format: "hermes", text: `<tool_call>{"name": "f", "arguments": {"a": 1}</tool_call>`},
	{name: "arguments beside the name", format: "hermes", text: `<tool_call>{"name": "f", "a": 1}</tool_call>`},
	{name: "two names", format: "hermes", text: `<tool_call>{"name": "f", "name": "g"}</tool_call>`},
	{name: "arguments that are no object", format: "hermes", text: `<tool_call>{"name": "f", "arguments": "[1]"}</tool_call>`},
	{name: "a trailing comma in JSON", format: "hermes", text: `<tool_call>{"name": "f", "arguments": {"a": 1,}}</tool_call>`},
	{name: "a bad escape", format: "hermes", text: `<tool_call>{"name": "f", "arguments": {"a": "\d"}}</tool_call>`},
	{name: "a bad number", format: "hermes", text: `<tool_call>{"name": "f", "arguments": {"a": 01}}</tool_call>`},
	{name: "prose in place of the closer", format: "hermes", text: `<tool_call>{"name": "f"} is how it begins`},
	{name: "an answer in JSON", format: "llama3_json", text: `{"name": "now", "age": 3}`},
	{name: "a tool's definition", format: "llama3_json", text: `{"name": "now", "description": "x", "parameters": {}}`},
	{name: "an envelope within a line", format: "llama3_json", text: `Send {"name": "now", "parameters": {}}`},
	{name: "a deep answer in JSON", format: "llama3_json", text: `{"parameters": {"a": ` + strings.Repeat("[", 20)},
	{name: "an ordinary word", format: "phi4", text: "import functools\nfunctools[0]"},
	{"an array in a fence", "xlam", "```json\n[{\"name\": \"now\", \"arguments\": {}}]\n```", "now{}", ""},
	{name: "data in a fence", format: "xlam", text: "```json\n[{\"name\": \"Ann\"}]\n```\nDone."},

	{"a call id", "mistral", `[TOOL_CALLS]f[CALL_ID]abc123xyz[ARGS]{"a": 1}[TOOL_CALLS]g{}`, `f{"a": 1} g{}`, ""},
	{"no prefix", "kimi_k2", `<|tool_calls_section_begin|><|tool_call_begin|>a.b-c:12<|tool_call_argument_begin|>{}<|tool_call_end|>`, "a.b-c{}", ""},
	{"a built-in tool", "openai", `<|channel|>analysis to=browser.open code<|message|>{"id": 1}`, `browser.open{"id": 1}`, ""},

	{"no section", "qwen3_coder", "<function=now>\n</function>\n</tool_call>", "now{}", ""},
	{name: "no section and no such tool", format: "qwen3_coder", text: "<function=f>\n</function>"},
	{"closers left out", "qwen3_coder", "<tool_call>\n<function=write>\n<parameter=path>\na\n<parameter=mode>\n1\n</function>\n</tool_call>",
		`write{"path":"a","mode":1}`, ""},
	{"the first closer left out", "qwen3_coder", "<tool_call><function=write><parameter=path>\na\n<parameter=mode>\n1\n</parameter></function>",
		`write{"path":"a","mode":1}`, ""},
	{"a declared key that is quoted", "qwen3_coder", "<function=write><parameter=text>\n<parameter=path>\na\n</parameter>\n</parameter></function>",
		`write{"text":"<parameter=path>\na\n</parameter>"}`, ""},
	{"an end after the last value", "qwen3_coder", "<tool_call><function=f><parameter=a>\n\n b\n\n</parameter>\n", `f{"a":"\n b\n"}`, ""},
	{name: "prose about the opener", format: "glm47", text: "Use <tool_call> tags, as in <tool_call>name"},
	{"other quotes", "minimax_m2", `<minimax:tool_call><invoke name='f'><parameter name=a>1</parameter></invoke>`, `f{"a":"1"}`, ""},
	{"a tag that closes itself", "deepseek_v4", `<｜DSML｜tool_calls><｜DSML｜invoke name="f"/><｜DSML｜invoke name="g" /></｜DSML｜tool_calls>`, "f{} g{}", ""},
	{"a misspelled section", "deepseek_v4", `<｜DSML｜toolcalls><｜DSML｜invoke name="now"></｜DSML｜invoke></｜DSML｜tool_call>`, "now{}", ""},
	{"the markup's type outranks the schema", "deepseek_v4", `<｜DSML｜invoke name="write">` +
		`<｜DSML｜parameter name="mode" string="true">1</｜DSML｜parameter><｜DSML｜parameter name="path" string="false">2</｜DSML｜parameter>`,
		`write{"mode":"1","path":2}`, ""},
	{"a typed body, then JSON", "k2_horizon", "<ifm|tool_calls><ifm|tool_call>f<ifm|arg_key>a</ifm|arg_key><ifm|arg_type>integer</ifm|arg_type>" +
		`<ifm|arg_value>1</ifm|arg_value></ifm|tool_call><ifm|tool_call>{"name": "now", "arguments": {}}</ifm|tool_call></ifm|tool_calls>`, `f{"a":1} now{}`, ""},
	{"a suffix", "hy_v3", "<tool_calls:6c><tool_call:6c>f<tool_sep:6c><arg_key:6c>a</arg_key:6c><arg_value:6c>b</arg_value:6c></tool_call:6c></tool_calls:6c>",
		`f{"a":"b"}`, ""},
	{"entities and CDATA", "minicpm5", `<function name="f"><param name="a">&lt;&#65;&copy</param><param name="b"> <![CDATA[&lt;]]> </param></function>`,
		`f{"a":"<A&copy","b":"&lt;"}`, ""},
	{"an escaped key", "kimi_k3", `<|open|>tools<|sep|><|open|>call tool="f" index="1"<|sep|>` +
		`<|open|>argument key="a&amp;b" type="string"<|sep|>&amp;<|close|>argument<|sep|><|close|>call<|sep|>`, `f{"a&b":"&amp;"}`, ""},
	{"a message after an answer", "muse", `Hi.<|start|>assistant to=f<|message|><atem:function_calls><atem:invoke name="f"></atem:invoke>` +
		"</atem:function_calls><|eom|>", "f{}", "Hi."},
	{"a message without its stop token", "beam", "Hi.<|start|>assistant to=now<|channel|>analysis<|constrain|>xml<|message|>", "now{}", "Hi."},
	{"messages that end either way", "beam", " to=f<|channel|>analysis <|constrain|>xml<|message|><rfl:parameter name=\"a\">\nb\n</rfl:parameter>" +
		"<|end|><|start|>assistant to=g<|channel|>analysis <|constrain|>xml<|message|><|call|>", `f{"a":"b"} g{}`, ""},
	{"a name in the header", "inkling", `<|message_model|>f<|content_invoke_tool_json|>{"name":"f","args":{}}<|end_message|>`, "f{}", ""},

	{"keys with spaces, and nested types", "gemma4", `<|tool_call>call:f{a b:{<|"|>c<|"|>:[1,true,<|"|>2<|"|>]}}<tool_call|>`, `f{"a b":{"c":[1,true,"2"]}}`, ""},
	{"escapes", "pythonic", `[write(text='\x41\101\u00e9\U0001F30D\d\'\` + "\n" + `"')]`, `write{"text":"AA\u00e9🌍\\d'\""}`, ""},
	{"long quotes", "pythonic", "[write(text='''a'\n''', path='')]", `write{"text":"a'\n","path":""}`, ""},
	{"tuples, constants and trailing commas", "lfm2", `<|tool_call_start|>[f(a=(1,), b=[None, true,], c={'d': ()},)]`, `f{"a":[1],"b":[null,true],"c":{"d":[]}}`, ""},
	{name: "a positional argument", format: "pythonic", text: "[write('a')]"},
	{name: "an expression", format: "pythonic", text: "[write(mode=(1))]"},
	{name: "a comprehension", format: "pythonic", text: "[now() for x in y]"},
	{name: "a link", format: "pythonic", text: "[now](https://example.com)"},
	{"elements without a schema", "minimax_m3", strings.ReplaceAll(`<tool_call><invoke name="f"><a><item><b>1</b></item></a></invoke>`, "<", "]<]minimax[>[<"),
		`f{"a":[{"b":"1"}]}`, ""},
}

func TestSpellings(t *testing.T) {
	for _, tc := range spellingCases {
		t.Run(tc.format+"/"+tc.name, func(t *testing.T) {
			if tc.calls == "" {
				tc.answer = tc.text
			}
			if got := read(t, Lookup(tc.format), testTools, tc.text, true); got.answer != tc.answer || show(got.calls) != tc.calls {
				t.Errorf("got %s, want %q and %s", got, tc.answer, tc.calls)
			}
		})
	}
}

func TestOnlyAnAttemptAtACallIsNoCall(t *testing.T) {
	for _, tc := range []struct{ format, text, want string }{
		{"hermes", "The <tool_call> tag", " <tool_call>"},
		{"hermes", "The `<tool_call>` tag, or <tool_c", ""},
		{"hermes", `<tool_call>{"name": oops}`, `<tool_call>{"name": `},
		{"llama3_json", `{"name": "Ann", "parameters": {}}`, ""},
		{"llama3_json", `{"name": "now", "parameters": {`, `{"name": "now", "parameters": {`},
	} {
		if got := read(t, Lookup(tc.format), testTools, tc.text, true); got.noCall != tc.want {
			t.Errorf("%q: NoCall is %q, want %q", tc.text, got.noCall, tc.want)
		}
	}
}

func TestTextIsHeldNoLongerThanNeeded(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *Format) {
		for _, text := range []string{"Plain < words [1].", "Code:\n```json\n{\"a\": [\n[1].", "Shown:\n```\n" + f.Example() + "\n```\nSo."} {
			p := f.NewReader(testTools, Options{}).NewParser()
			if _, err := p.Feed([]byte(text)); err != nil || p.Held() > 0 {
				t.Errorf("%q: holds %d bytes, error %v", text, p.Held(), err)
			}
		}
	})
}
