package toolformat

import (
	"slices"
	"strings"
	"testing"
)

var engineNames = map[string]string{
	"vLLM": `
		apertus beam cohere_command3 cohere_command4 deepseek_v3 deepseek_v31 deepseek_v32 deepseek_v4 deepseek_v41 dots ernie45
		functiongemma gemma4 gigachat3 glm45 glm47 granite granite-20b-fc granite4 granite_toolcall_parser hermes hf
		hunyuan_a13b hy_v3 hy_v4 inkling internlm k2_horizon kimi_k2 kimi_k3 lfm2 ling3 llama3_json llama4_json llama4_pythonic
		longcat mimo minicpm5 minimax_m2 minimax_m3 mistral muse muse_glimmer musespark olmo3 openai phi4_mini_json plamo3
		poolside_v1 pythonic qwen3_coder qwen3_json qwen3_xml ripple seed_oss step3 step3p5 step5 xlam zaya zaya_xml`,
	"SGLang": `
		apertus2509 beam cohere_command4 deepseekv3 deepseekv31 deepseekv32 deepseekv4 deepseekv41 dots ergo ernie55 flint
		gemma4 gigachat3 gigachat35 gigachat4 glm glm47 gpt-oss granite_toolcall_parser hermes hunyuan inkling inkling2 interns1
		iquest_q1 k2_horizon kimi_k2 kimi_k3 lfm2 ling3 llama3 mimo minicpm5 minimax-m2 minimax-m3 mistral muse nanbeige
		poolside_v1 pythonic qwen qwen3_coder qwen4 response_template spark25 step3 step3p5 step5 trinity xing4_0 zyphra_xml`,
	"Dynamo": `
		beam deepseek-v4 deepseek_v3 deepseek_v3_1 deepseek_v3_2 deepseek_v4 deepseek_v41 deepseekv4 default gemma-4 gemma4
		glm47 gpt_oss harmony harmony_text hermes inkling jamba kimi-k3 kimi_k2 kimi_k3 llama3_json minimax-m3 minimax-m3-nom
		minimax_m2 minimax_m3 minimax_m3_nom mistral muse_glimmer muse_spark muse_spark_open nemotron3 nemotron_deci
		nemotron_nano nemotron_v3 phi4 pythonic qwen25 qwen3 qwen3_coder`,
}

func TestEveryEngineNameHasAFormatOrAdvice(t *testing.T) {
	for engine, names := range engineNames {
		for name := range strings.FieldsSeq(names) {
			if f, advice := Lookup(strings.ToUpper(name)), Advice(name); (f == nil) == (advice == "") {
				t.Errorf("%s's %s has the format %v and the advice %q", engine, name, f, advice)
			}
		}
	}
}

func TestNamesAreUnique(t *testing.T) {
	names := slices.Sorted(slices.Values(Names()))
	if len(slices.Compact(slices.Clone(names))) != len(names) {
		t.Errorf("a name is listed twice: %q", names)
	}
}

func TestOpeners(t *testing.T) {
	for name, want := range map[string][]string{
		"hermes":      {"<tool_call>"},
		"mistral":     {"[TOOL_CALLS]"},
		"llama3_json": {"<|python_tag|>"},
		"qwen3_coder": {"<tool_call>", "<function="},
		"kimi_k2":     {"<|tool_calls_section_begin|>", "<|tool_call_begin|>"},
	} {
		if got := Lookup(name).Openers(); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestFrame(t *testing.T) {
	for name, want := range map[string]Frame{
		"hermes":      {Trigger: "<tool_call>", Begin: "<tool_call>\n{\"name\": \"f\", \"arguments\": ", End: "}\n</tool_call>", Style: "json", Separator: "\n"},
		"qwen3_coder": {Trigger: "<tool_call>", Begin: "<tool_call>\n<function=f>\n", End: "\n</function>\n</tool_call>", Style: "qwen_xml", Separator: "\n"},
		"kimi_k2": {
			Trigger: "<|tool_call_begin|>", Begin: "<|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>", End: "<|tool_call_end|>",
			Style: "json", SectionOpen: "<|tool_calls_section_begin|>", SectionClose: "<|tool_calls_section_end|>",
		},
		"pythonic": {},
	} {
		if got, ok := Lookup(name).Frame("f"); got != want || ok != (want != Frame{}) {
			t.Errorf("%s: got %q, %t, want %q", name, got, ok, want)
		}
	}
}

func TestWhatAFrameAllowsIsRead(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *Format) {
		frame, ok := f.Frame("now")
		if !ok {
			return
		}
		if other, _ := f.Frame("write"); frame.Trigger == "" || frame.Trigger != other.Trigger || !strings.HasPrefix(frame.Begin, frame.Trigger) {
			t.Errorf("%q is no trigger for %q", frame.Trigger, frame.Begin)
		}
		text := frame.Begin + frame.End
		if f.usual().body != keyedBody {
			text = frame.Begin + "{}" + frame.End
		}
		now := Call{"now", []byte("{}")}
		expect(t, f, frame.SectionOpen+text+frame.Separator+text+frame.SectionClose, "", now, now)
	})
}
