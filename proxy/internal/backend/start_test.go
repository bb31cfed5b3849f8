package backend_test

import (
	"net/http"
	"testing"

	"thinkwire/proxy/internal/backend"
	"thinkwire/stages"
	"thinkwire/stages/format"
)

func TestStart(t *testing.T) {
	start := func(inside bool, from string, evidence stages.Evidence) stages.Start {
		return stages.Start{Inside: inside, From: from, Evidence: evidence}
	}
	openIDs, shutIDs := start(true, stages.StartFromPromptIDs, stages.Confirmed), start(false, stages.StartFromPromptIDs, stages.LookedUp)
	continued := backend.Prompt{Continues: true, Continued: "<think>So"}
	for name, tc := range map[string]struct {
		engine *engine
		prompt backend.Prompt
		tail   string
		want   stages.Start
	}{
		"ids end with the opener":   {engine: &engine{}, tail: "<bot><think>", want: openIDs},
		"and a line break":          {engine: &engine{}, tail: "<bot><think>\n", want: openIDs},
		"and other padding":         {engine: &engine{}, tail: "<bot><think> \n", want: openIDs},
		"ids have no opener":        {engine: &engine{Template: endingIn("<think>")}, tail: "Hi<bot>", want: shutIDs},
		"ids close the block":       {engine: &engine{}, tail: "<bot><think></think>", want: stages.Start{From: stages.StartFromPromptIDs, Evidence: stages.Confirmed}},
		"the user quotes an opener": {engine: &engine{}, tail: "<think><bot>", want: shutIDs},

		"rendered open":               {engine: &engine{Template: endingIn("<think>\n")}, want: start(true, stages.StartFromRendered, stages.LookedUp)},
		"rendered shut":               {engine: &engine{Template: endingIn("<think></think>")}, want: start(false, stages.StartFromRendered, stages.LookedUp)},
		"rendered without everything": {engine: &engine{}, prompt: backend.Prompt{Altered: true}, want: start(false, stages.StartFromGuess, stages.Guessed)},
		"rendered without the effort": {engine: &engine{Version: "0.34.0"}, prompt: backend.Prompt{Effort: "low"}, want: start(false, stages.StartFromGuess, stages.Guessed)},
		"no effort to leave out":      {engine: &engine{Version: "0.34.0"}, want: start(false, stages.StartFromRendered, stages.LookedUp)},
		"not rendered": {
			engine: &engine{Template: endingIn("<think>"), Handlers: handlers{"/tokenize": status(http.StatusUnauthorized)}}, want: start(false, stages.StartFromGuess, stages.Guessed),
		},

		"a continued message":           {engine: &engine{}, prompt: continued, want: start(true, stages.StartFromMessage, stages.Confirmed)},
		"which a gateway may not go on": {engine: &engine{Dialect: "openai"}, prompt: continued, want: start(true, stages.StartFromMessage, stages.Guessed)},
		"whose opener may precede the tail": {
			engine: &engine{}, prompt: backend.Prompt{Continues: true, Continued: "So"}, tail: "So", want: start(false, stages.StartFromRendered, stages.LookedUp),
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := bind(connect(t, tc.engine), tc.prompt).Start(think, encode(tc.tail)); got != tc.want {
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
		prompt backend.Prompt
		inside bool
		from   string
	}{
		"the format's habit":          {"deepseek_r1", nil, backend.Prompt{}, true, stages.StartFromGuess},
		"its switch":                  {"glm47", nil, backend.Prompt{Effort: "none"}, false, stages.StartFromGuess},
		"a continued message":         {"deepseek_r1", nil, backend.Prompt{Continues: true}, false, stages.StartFromGuess},
		"a reply inside":              {"qwen3", []bool{in}, backend.Prompt{}, true, stages.StartFromEarlierReply},
		"of another shape":            {"qwen3", []bool{in}, backend.Prompt{Tools: true}, false, stages.StartFromGuess},
		"one outside outweighs many":  {"deepseek_r1", []bool{in, in, in, out}, backend.Prompt{}, false, stages.StartFromEarlierReply},
		"two inside do not undo that": {"qwen3", []bool{out, in, in}, backend.Prompt{}, false, stages.StartFromEarlierReply},
		"three do":                    {"qwen3", []bool{out, in, in, in}, backend.Prompt{}, true, stages.StartFromEarlierReply},
	} {
		t.Run(name, func(t *testing.T) {
			server := connect(t, &engine{Dialect: "openai"})
			for _, inside := range tc.saw {
				bind(server, backend.Prompt{}).SawStart(inside)
			}
			want := stages.Start{Inside: tc.inside, From: tc.from, Evidence: stages.Guessed}
			if got := bind(server, tc.prompt).Start(format.Lookup(tc.format), nil); got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}
