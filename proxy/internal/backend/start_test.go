package backend

import (
	"net/http"
	"testing"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

func TestStart(t *testing.T) {
	start := func(inside bool, from string, evidence stages.Evidence) stages.Start {
		return stages.Start{Inside: inside, From: from, Evidence: evidence}
	}
	openIDs, shutIDs := start(true, stages.StartFromPromptIDs, stages.Confirmed), start(false, stages.StartFromPromptIDs, stages.LookedUp)
	continued := Prompt{Continues: true, Continued: "<think>So"}
	for name, tc := range map[string]struct {
		fake   *fake
		prompt Prompt
		tail   string
		want   stages.Start
	}{
		"ids end with the opener":   {fake: &fake{}, tail: "<bot><think>", want: openIDs},
		"and a line break":          {fake: &fake{}, tail: "<bot><think>\n", want: openIDs},
		"and other padding":         {fake: &fake{}, tail: "<bot><think> \n", want: openIDs},
		"ids have no opener":        {fake: &fake{ending: "<think>"}, tail: "Hi<bot>", want: shutIDs},
		"ids close the block":       {fake: &fake{}, tail: "<bot><think></think>", want: stages.Start{From: stages.StartFromPromptIDs, Evidence: stages.Confirmed}},
		"the user quotes an opener": {fake: &fake{}, tail: "<think><bot>", want: shutIDs},

		"rendered open":               {fake: &fake{ending: "<think>\n"}, want: start(true, stages.StartFromRendered, stages.LookedUp)},
		"rendered shut":               {fake: &fake{ending: "<think></think>"}, want: start(false, stages.StartFromRendered, stages.LookedUp)},
		"rendered without everything": {fake: &fake{}, prompt: Prompt{Altered: true}, want: start(false, stages.StartFromGuess, stages.Guessed)},
		"rendered without the effort": {fake: &fake{version: "0.34.0"}, prompt: Prompt{Effort: "low"}, want: start(false, stages.StartFromGuess, stages.Guessed)},
		"no effort to leave out":      {fake: &fake{version: "0.34.0"}, want: start(false, stages.StartFromRendered, stages.LookedUp)},
		"not rendered": {
			fake: &fake{ending: "<think>", replies: map[string]any{"/tokenize": http.StatusUnauthorized}}, want: start(false, stages.StartFromGuess, stages.Guessed),
		},

		"a continued message":           {fake: &fake{}, prompt: continued, want: start(true, stages.StartFromMessage, stages.Confirmed)},
		"which a gateway may not go on": {fake: &fake{dialect: "openai"}, prompt: continued, want: start(true, stages.StartFromMessage, stages.Guessed)},
		"whose opener may precede the tail": {
			fake: &fake{}, prompt: Prompt{Continues: true, Continued: "So"}, tail: "So", want: start(false, stages.StartFromRendered, stages.LookedUp),
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := bind(tc.fake.start(t), tc.prompt).Start(think, encode(tc.tail, false)); got != tc.want {
				t.Errorf("got %+v, want %+v", got, tc.want)
			}
		})
	}
}

func TestEarlierRepliesShapeAGuess(t *testing.T) {
	const in, out = true, false
	for name, tc := range map[string]struct {
		format string
		saw    []bool // in replies to a plain prompt
		prompt Prompt
		inside bool
		from   string
	}{
		"the format's habit":          {"deepseek_r1", nil, Prompt{}, true, stages.StartFromGuess},
		"its switch":                  {"glm47", nil, Prompt{Effort: "none"}, false, stages.StartFromGuess},
		"a continued message":         {"deepseek_r1", nil, Prompt{Continues: true}, false, stages.StartFromGuess},
		"a reply inside":              {"qwen3", []bool{in}, Prompt{}, true, stages.StartFromEarlierReply},
		"of another shape":            {"qwen3", []bool{in}, Prompt{Tools: true}, false, stages.StartFromGuess},
		"one outside outweighs many":  {"deepseek_r1", []bool{in, in, in, out}, Prompt{}, false, stages.StartFromEarlierReply},
		"two inside do not undo that": {"qwen3", []bool{out, in, in}, Prompt{}, false, stages.StartFromEarlierReply},
		"three do":                    {"qwen3", []bool{out, in, in, in}, Prompt{}, true, stages.StartFromEarlierReply},
	} {
		t.Run(name, func(t *testing.T) {
			server := (&fake{dialect: "openai"}).start(t)
			for _, inside := range tc.saw {
				bind(server, Prompt{}).SawStart(inside)
			}
			want := stages.Start{Inside: tc.inside, From: tc.from, Evidence: stages.Guessed}
			if got := bind(server, tc.prompt).Start(format.Lookup(tc.format), nil); got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}
