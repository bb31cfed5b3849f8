package format

import "slices"

type list = []string

var (
	think, unthink = list{"<think>"}, list{"</think>"}
	toolCall       = list{"<tool_call>"}
	enableThinking = list{"enable_thinking"}
	eitherSwitch   = list{"thinking", "enable_thinking"}
	effort         = list{"reasoning_effort"}
	commandOpen    = list{"<|START_TEXT|>", "<|START_RESPONSE|>"}
	commandClose   = list{"<|END_TEXT|>", "<|END_RESPONSE|>"}
)

var table = []*Format{
	{Name: "none"},
	{Name: "think", Aliases: list{"nemotron_deci"}, Open: think, Close: unthink},
	{Name: "basic", Open: think, Close: unthink, Repeats: true},

	{Name: "deepseek_r1", Aliases: list{"step3", "nemotron_nano", "gigachat35"}, Open: think, Close: unthink, Start: Inside},
	{Name: "olmo3", Open: think, Close: unthink, Start: Inside},
	{Name: "step3p5", Open: think, Close: unthink, Padded: true, Start: Inside},
	{Name: "minimax_m2", Aliases: list{"minimax"},
		Open: think, Close: unthink, Tools: list{"<minimax:tool_call>", "<invoke name="}, Start: Inside},
	{Name: "qwen3_thinking", Aliases: list{"step5"}, Open: think, Close: unthink, Tools: toolCall, Start: Inside},
	{Name: "qwen3", Aliases: list{"interns1", "dots", "nanbeige", "granite_thinking_parser", "ling3", "flint", "minicpmv", "qwen3_coder"},
		Open: think, Close: unthink, Tools: toolCall},
	{Name: "qwen4", Open: think, Close: unthink, Tools: toolCall,
		Start: InsideUnlessOff, Switch: list{"thinking", "enable_thinking", "reasoning_effort"}, Off: list{"off"}},
	{Name: "ripple", Open: think, Close: unthink, Tools: toolCall, Padded: true},
	{Name: "zaya", Open: think, Close: unthink, Tools: list{"<zyphra_tool_call>"}, Start: InsideUnlessOff, Switch: enableThinking},
	{Name: "iquest_q1", Open: think, Close: unthink, Start: InsideUnlessOff, Switch: eitherSwitch},
	{Name: "gigachat4", Open: think, Close: unthink, Start: InsideUnlessOff, Switch: list{"reasoning"}},
	{Name: "glm45", Open: think, Close: unthink, Tools: toolCall},
	{Name: "glm47", Open: think, Close: unthink, Tools: toolCall, Start: InsideUnlessOff, Switch: eitherSwitch},
	{Name: "nemotron_v3", Aliases: list{"nemotron_3", "nemotron3", "xing4_0"},
		Open: think, Close: unthink, Tools: toolCall, Start: InsideUnlessOff, Switch: enableThinking},
	{Name: "kimi_k2", Aliases: list{"kimi_k25"},
		Open: think, Close: unthink, Tools: list{"<|tool_calls_section_begin|>"}, Special: true,
		Start: InsideUnlessOff, Switch: list{"thinking"}},
	{Name: "holo2", Open: think, Close: unthink, Start: InsideUnlessOff, Switch: list{"thinking"}},
	{Name: "deepseek_v3", Aliases: list{"deepseek_v3_1", "deepseek_v3_2"},
		Open: think, Close: unthink, Start: InsideIfOn, Switch: list{"thinking"}},
	{Name: "deepseek_v4", Aliases: list{"deepseekv4"},
		Open: think, Close: unthink, Tools: list{"<｜DSML｜tool_calls>", "<｜DSML｜invoke name="},
		Start: InsideIfOn, Switch: eitherSwitch},
	{Name: "deepseek_v41", Open: think, Close: unthink, Tools: list{"<｜DSML｜ calls>"},
		Start: InsideIfOn, Switch: eitherSwitch},
	{Name: "poolside_v1", Aliases: list{"mimo"},
		Open: think, Close: unthink, Tools: toolCall, Start: InsideIfOn, Switch: enableThinking},
	{Name: "hy_v3", Aliases: list{"hy_v4", "hunyuan"},
		Open: list{"<think>", "<think:opensource>"}, Close: list{"</think>", "</think:opensource>"},
		Tools: list{"<tool_calls>", "<tool_calls:opensource>"}, Start: InsideIfOn, Switch: effort},

	{Name: "hy_opensource", Open: list{"<think:opensource>"}, Close: list{"</think:opensource>"},
		Tools: list{"<tool_calls:opensource>"}, Start: InsideIfOn, Switch: effort},
	{Name: "thought", Open: list{"<thought>"}, Close: list{"</thought>"}},
	{Name: "exaone_deep", Open: list{"<thought>"}, Close: list{"</thought>"}, Start: Inside},
	// Gateways in front of Gemini write <think> instead.
	{Name: "gemini", Open: list{"<thought>", "<think>"}, Close: list{"</thought>", "</think>"}},
	{Name: "kimi", Open: list{"◁think▷"}, Close: list{"◁/think▷"}},
	{Name: "seed_oss", Open: list{"<seed:think>"}, Close: list{"</seed:think>"}, Tools: list{"<seed:tool_call>"},
		Start: InsideUnlessOff, Switch: list{"thinking_budget"}},
	{Name: "mistral", Open: list{"[THINK]"}, Close: list{"[/THINK]"}, Special: true},
	{Name: "minimax_m3", Open: list{"<mm:think>"}, Close: list{"</mm:think>"}, Tools: list{"]<]minimax[>["},
		StrayCloser: true, Special: true, Start: InsideIfOn, Switch: list{"thinking_mode"}, Off: list{"adaptive"}},
	{Name: "k2_horizon",
		Open:  list{"<ifm|think>", "<ifm|think_fast>", "<ifm|think_faster>"},
		Close: list{"</ifm|think>", "</ifm|think_fast>", "</ifm|think_faster>"},
		Tools: list{"<ifm|tool_calls>"}, Special: true, Start: Inside},
	{Name: "plamo3", Open: list{"<|plamo:begin_think:plamo|>"}, Close: list{"<|plamo:end_think:plamo|>"},
		Special: true, Start: InsideUnlessOff, Switch: enableThinking},
	{Name: "solar_open2", Open: list{"<|think:start|>"}, Close: list{"<|think:end|>"}, Tools: list{"<|tool_call:start|>"},
		Special: true, Start: InsideUnlessOff, Switch: effort, Off: list{"minimal", "low", "max"}},
	{Name: "ernie55", Open: list{"<ernie:think>"}, Close: list{"</ernie:think>"}, Tools: list{"<ernie:tool_call>"}},
	{Name: "granite",
		Open:  list{"Here is my thought process:", "Here's my thought process:"},
		Close: list{"Here is my response:", "Here's my response:"}, StrayCloser: true},

	{Name: "ernie45", Open: think, Close: unthink, WrapOpen: list{"<response>"}, WrapClose: list{"</response>"}, Start: Inside},
	{Name: "hunyuan_a13b", Open: think, Label: "\n", Close: list{"</think>", "\n</think>"},
		WrapOpen: list{"<answer>\n"}, WrapClose: list{"\n</answer>"}},
	// Apriel always reasons. Where its template leaves out the phrase, the header stands for it.
	{Name: "apriel", Open: list{"Here are my reasoning steps:", "<|assistant|>"}, Close: list{"[BEGIN FINAL RESPONSE]"},
		Tools:    list{"<tool_calls>"},
		WrapOpen: list{"[BEGIN FINAL RESPONSE]"}, WrapClose: list{"[END FINAL RESPONSE]", "<|end|>"}, Start: Inside},
	{Name: "cohere_command3", Open: list{"<|START_THINKING|>"}, Close: list{"<|END_THINKING|>"}, Tools: list{"<|START_ACTION|>"},
		WrapOpen: commandOpen, WrapClose: commandClose, WrapEndsReasoning: true, Special: true},
	{Name: "cohere_command4", Aliases: list{"cohere_cmd"},
		Open: list{"<|START_THINKING|>"}, Close: list{"<|END_THINKING|>"}, Tools: list{"<|START_ACTION|>"},
		WrapOpen: commandOpen, WrapClose: commandClose, WrapEndsReasoning: true, Special: true,
		Start: InsideUnlessOff, Switch: list{"reasoning"}},
	{Name: "kimi_k3", Open: list{"<|open|>think<|sep|>"}, Close: list{"<|close|>think<|sep|>"}, Tools: list{"<|open|>tools<|sep|>"},
		WrapOpen:          list{"<|open|>response<|sep|>"},
		WrapClose:         list{"<|close|>response<|sep|>", "<|close|>message<|sep|>", "<|end_of_msg|>"},
		WrapEndsReasoning: true, Special: true, Start: InsideUnlessOff, Switch: list{"thinking"}},

	{Name: "gemma4", Aliases: list{"gemma_4"}, Open: list{"<|channel>"}, Label: "thought\n", Close: list{"<channel|>"},
		Tools: list{"<|tool_call>"}, Repeats: true, Special: true},
	{Name: "apertus2509", Open: list{"<|inner_prefix|>"}, Close: list{"<|inner_suffix|>"},
		Aside: [2]string{"<|tools_prefix|>[", "<|tools_suffix|>"}, Repeats: true, Special: true},
	{Name: "ergo", Open: list{"<ctrl1>"}, Close: list{"<ctrl2>"}, Tools: list{"<ctrl3>"},
		Repeats: true, Special: true, Start: InsideIfOn, Switch: eitherSwitch},

	harmony(routeHarmony, "gpt_oss", "openai_gptoss", "harmony"),
	harmony(routeBeam, "beam"),
	muse(routeMuse, "muse", "musespark"),
	muse(routeGlimmer, "muse_glimmer"),
	{Name: "inkling", Open: list{"<|content_thinking|>"}, Close: list{"<|end_message|>"}, Repeats: true, Special: true,
		Messages: &Messages{
			Begin: list{"<|message_model|>", "<|content_thinking|>", "<|content_text|>"},
			Body:  list{"<|content_thinking|>", "<|content_text|>", "<|content_invoke_tool_json|>", "<|content_invoke_tool_text|>"},
			End:   list{"<|end_message|>", "<|content_model_end_sampling|>"}, Route: routeInkling,
			First: list{"<|message_model|>", "<|content_thinking|>", "<|content_text|>"},
			Final: list{"<|content_text|>"},
		}},

	{Name: "minimax_m2_append_think", Aliases: list{"minimax_append_think"}, Prefix: "<think>"},
}

func harmony(route router, name string, aliases ...string) *Format {
	return &Format{
		Name: name, Aliases: aliases,
		Open: list{"<|channel|>analysis<|message|>"}, Close: list{"<|end|>"}, Repeats: true, Special: true,
		Messages: &Messages{
			Begin: list{"<|start|>", "<|channel|>"}, Lead: " to=", Body: list{"<|message|>"},
			End: list{"<|end|>", "<|return|>", "<|call|>"}, Route: route,
			First: list{"<|channel|>", "<|start|>assistant<|channel|>", " to=functions.", "<|start|>assistant to=functions."},
			Final: list{"<|channel|>final"},
		},
	}
}

func muse(route router, name string, aliases ...string) *Format {
	// These have no space in front, as a server may trim a reply's first one.
	headers := list{"to=self<|message|>", "to=user<|message|>", "to=commentary<|message|>"}
	return &Format{
		Name: name, Aliases: aliases,
		Open: list{" to=self<|message|>"}, Close: list{"<|eom|>"}, Repeats: true, Special: true,
		Messages: &Messages{
			Begin: slices.Concat(list{"<|start|>", "<|message|>"}, headers), Lead: " to=", Body: list{"<|message|>"},
			End: list{"<|eom|>", "<|eot|>"}, Route: route,
			First: slices.Concat(headers, list{"<|message|>", "<|start|>assistant to=self<|message|>", "<|start|>assistant to=user<|message|>"}),
			Final: list{"to=user<|message|>"},
		},
	}
}
