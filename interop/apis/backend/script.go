package main

import (
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	turnPattern  = regexp.MustCompile(`(?s)(?:think:(.*)<\|answer\|>|say:)(.*)`)
	tokenPattern = regexp.MustCompile(`</?\w+>|\n+| ?\w+|.`)
)

// play returns the tokens of the current turn, from a script of several turns
// as the servers in ../../servers take it.
func play(request gjson.Result) []string {
	continued := request.Get("continue_final_message").Bool()
	turn := turnPattern.FindStringSubmatch(currentTurn(request.Get("messages").Array(), continued))
	if turn == nil {
		turn = []string{"", "No script.", "Hello."} // for the proxy's own trials
	}
	thought, text := turn[1], turn[2]
	thinkingOff := request.Get("chat_template_kwargs.enable_thinking").Raw == "false" || request.Get("reasoning_effort").Str == "none"
	if thought != "" && !thinkingOff && !continued {
		text = thought + "\n</think>\n\n" + text
	}
	return tokenPattern.FindAllString(text, -1)
}

func currentTurn(messages []gjson.Result, continued bool) string {
	if continued {
		messages = messages[:len(messages)-1]
	}
	turns := []string{""}
	for _, message := range messages {
		if script, found := strings.CutPrefix(message.Get("content").Str, "<|turn|>"); found {
			turns = strings.Split(strings.TrimSuffix(script, "<|done|>"), "<|turn|>")
		} else if message.Get("role").Str == "assistant" && len(turns) > 1 {
			turns = turns[1:]
		}
	}
	return turns[0]
}
