package toolformat

import (
	"strings"
	"sync"
)

// table is compiled on first use, as many configurations never need it. Where
// two rows read the same text equally well, Detect takes the earlier.
var table = sync.OnceValue(func() []*Format {
	return []*Format{
		// JSON envelope.
		row("hermes qwen qwen25 qwen3_json granite4 ripple ernie45 trinity", tagged("<tool_call>\n", "\n</tool_call>")),
		row("longcat", tagged("<longcat_tool_call>\n", "\n</longcat_tool_call>")),
		row("llama3_json llama4_json llama3", llama.bare(), llama.in("<|python_tag|>", "")),
		row("granite", array("<|tool_call|>", ""), array("<tool_call>", "(?</tool_call>)")),
		row("granite_20b_fc", tagged("<function_call> ", "")),
		row("phi4_mini_json phi4", array("functools", "").needingDeclaredName()),
		row("hunyuan_a13b jamba", array("<tool_calls>", "</tool_calls>")),
		row("nemotron_deci", array("<TOOLCALL>", "</TOOLCALL>")),
		row("default", array("<TOOLCALL>", "</TOOLCALL>"), llama.in("<|python_tag|>", "")),
		row("xlam", array("", "").bare(), array("```(json)\n", "\n```").bare().only(beforeAnswer),
			array("[TOOL_CALLS]", ""), array("<tool_call>", "</tool_call>")),
		row("internlm interns1", spelling{
			head: "<|action_start|><|plugin|>\n", tail: "<|action_end|>", traits: traits{argumentsMember: "parameters"}}),
		row("cohere_command3 cohere_command4", spelling{
			open: "<|START_ACTION|>[\n    ", separator: ",\n    ", close: "\n]<|END_ACTION|>",
			traits: traits{nameMember: "tool_name", argumentsMember: "parameters", numbered: true}}),
		row("apertus apertus2509", spelling{
			open: "<|tools_prefix|>[", separator: ", ", close: "]<|tools_suffix|>", traits: traits{nameIsKey: true}}),
		framedRow("gigachat3", []string{"<|message_sep|>"},
			tagged("<|function_call|>", ""), tagged("function call<|role_sep|>\n", "")),
		framedRow("inkling inkling2", []string{"<|end_message|>", "<|content_model_end_sampling|>"},
			inkling("<|message_model|>(?{=name})"), inkling("")),

		// Header and JSON.
		row("deepseek_v3 deepseekv3", deepSeek("function<｜tool▁sep｜>{name}\n```json\n", "\n```", "\n")),
		row("deepseek_v31 deepseekv31 deepseek_v3_1", deepSeek("{name}<｜tool▁sep｜>", "", "")),
		row("kimi_k2", spelling{
			open: "<|tool_calls_section_begin|>", close: "<|tool_calls_section_end|>",
			head: "<|tool_call_begin|>(functions.){name}(:{index})<|tool_call_argument_begin|>", tail: "<|tool_call_end|>",
			traits: traits{body: jsonBody}}).withIDs(PositionalID),
		row("mistral", spelling{head: "[TOOL_CALLS]{name}(?[CALL_ID]{=id})([ARGS])", traits: traits{body: jsonBody}},
			array("[TOOL_CALLS]", "")).withIDs(NineAlphanumerics),
		framedRow("openai gpt_oss harmony harmony_text", harmonyFraming,
			harmony("<|channel|>{=commentary} to=(functions.){name} (<|constrain|>)({=json})<|message|>"),
			harmony(" to=(functions.){name}(<|channel|>{=commentary}) (<|constrain|>)({=json})<|message|>").only(afterIndent)),
		row("plamo3", spelling{
			open: "<|plamo:begin_tool_requests:plamo|>", close: "<|plamo:end_tool_requests:plamo|>",
			head: "<|plamo:begin_tool_request:plamo|><|plamo:begin_tool_name:plamo|>{name}<|plamo:end_tool_name:plamo|>" +
				"<|plamo:begin_tool_arguments:plamo|>(<|plamo:constrain|>json)(<|plamo:msg|>)",
			tail:   "<|plamo:end_tool_arguments:plamo|><|plamo:end_tool_request:plamo|>",
			traits: traits{body: jsonBody}}),

		// Keyed raw values.
		row("qwen3_coder qwen3_xml qwen3 qwen4 step3p5 step5 nanbeige granite_toolcall_parser nemotron_nano nemotron_v3 nemotron3",
			qwen("tool_call")),
		row("mimo", spelling{
			open: "<tool_call>", close: "</tool_call>", head: "<function={name}>", tail: "</function>",
			key: "<parameter={key}>", closer: "</parameter>",
			traits: traits{body: keyedBody, style: "qwen_xml", perCall: true}}),
		row("seed_oss", qwen("seed:tool_call")),
		row("zaya zaya_xml zyphra_xml", qwen("zyphra_tool_call")),
		row("glm45 glm", glm("\n").styled("glm_xml")),
		row("glm47 ling3 poolside_v1 flint spark25", glm("").styled("glm_xml")),
		row("iquest_q1", glm("").renamed("tool_call", "iquest_tool_call").styled("glm_xml")),
		row("xing4_0", glm("").renamed("arg_", "param_")),
		row("hy_v3 hunyuan", hunyuan("(<tool_sep{suffix}>)", "\n")),
		row("hy_v4", hunyuan("", "")),
		row("k2_horizon", spelling{
			open: "<ifm|tool_calls>\n", close: "\n</ifm|tool_calls>", separator: "\n",
			head: "<ifm|tool_call>{name}\n", tail: "</ifm|tool_call>",
			key:    "<ifm|arg_key>{key}</ifm|arg_key>\n(?<ifm|arg_type>{type}</ifm|arg_type>)<ifm|arg_value>",
			closer: "</ifm|arg_value>", gap: "\n", traits: traits{body: keyedBody}}),
		row("minimax_m2", invoke("minimax:tool_call", "").styled("minimax_xml")),
		row("dots", invoke("dots_function_call", "").styled("minimax_xml")),
		row("ernie55", invoke("ernie:tool_call", "").styled("minimax_xml")),
		row("step3", spelling{
			open: "<｜tool_calls_begin｜>", close: "<｜tool_calls_end｜>",
			head: `<｜tool_call_begin｜>(function<｜tool_sep｜>)<steptml:invoke name="{name}">`, tail: "</steptml:invoke><｜tool_call_end｜>",
			key: `<steptml:parameter name="{key}">`, closer: "</steptml:parameter>", traits: traits{body: keyedBody}}),
		row("minicpm5", spelling{
			head: `<function name="{name}">`, tail: "</function>", separator: "\n", key: `<param name="{key}">`, closer: "</param>",
			traits: traits{body: keyedBody, values: xmlValues}}),
		row("deepseek_v32 deepseekv32 deepseek_v3_2", dsml("｜DSML｜", "function_calls", "deepseek_xml")...),
		row("deepseek_v4 deepseekv4", dsml("｜DSML｜", "tool_calls", "deepseek_xml")...),
		row("deepseek_v41 deepseekv41", dsml("｜DSML｜ ", "calls", "deepseek_v4_1_xml")...),
		row("gigachat35 gigachat4", dsml("｜GCML｜", "tool_calls", "")...),
		row("kimi_k3", spelling{
			open: "<|open|>tools<|sep|>", close: "<|close|>tools<|sep|>(?<|close|>message<|sep|>)",
			head: `<|open|>call tool="{name}"( index="{ordinal}")<|sep|>`, tail: "<|close|>call<|sep|>",
			key: `<|open|>argument key="{key}"( type="{type}")<|sep|>`, closer: "<|close|>argument<|sep|>",
			traits: traits{body: keyedBody, style: "kimi_k3_xml", escapedKeys: true}}),
		framedRow("muse musespark muse_glimmer muse_spark muse_spark_open", []string{"<|start|>assistant", "<|eom|>", "<|eot|>"},
			muse(), invoke("atem:function_calls", "atem:")),
		framedRow("beam", harmonyFraming,
			beam(" to=(?functions.){name}<|channel|>{=analysis} (<|constrain|>xml)<|message|>").only(afterIndent),
			beam("<|channel|>{=analysis} to=(?functions.){name} (<|constrain|>xml)<|message|>")),

		// Gemma notation.
		row("gemma4 gemma_4", gemma("<|tool_call>", "<tool_call|>", `<|"|>`).styled("gemma")),
		row("functiongemma", gemma("<start_function_call>", "<end_function_call>", "<escape>")),

		// Python calls.
		row("pythonic", python("", "").bare(), python("<|python_start|>", "(<|python_end|>)")),
		row("llama4_pythonic", python("<|python_start|>", "(<|python_end|>)"), python("", "").bare()),
		row("lfm2", python("<|tool_call_start|>", "<|tool_call_end|>")),
		row("olmo3", spelling{
			open: "<function_calls>", close: "</function_calls>", separator: "\n", head: "{name}", traits: traits{body: pythonBody}}),

		// Element tree.
		row("minimax_m3 minimax_m3_nom", spelling{
			open: "<tool_call>\n", close: "\n</tool_call>", separator: "\n", head: `<invoke name="{name}">`, tail: "</invoke>",
			key: "<{key}>", closer: "</{key}>", traits: traits{body: keyedBody, style: "minimax_m3_xml", values: elementValues},
		}.renamed("<", "]<]minimax[>[<")),
	}
})

// row makes a format from its names and its spellings, the usual ones first.
func row(names string, spellings ...spelling) *Format { return framedRow(names, nil, spellings...) }

// framedRow is row for a model whose calls are messages, with framing between them.
func framedRow(names string, framing []string, spellings ...spelling) *Format {
	all := strings.Fields(names)
	return &Format{Name: all[0], Aliases: all[1:], grammar: compileGrammar(spellings, framing)}
}

func (f *Format) withIDs(rule IDRule) *Format {
	f.IDs = rule
	return f
}
