package main

import (
	"testing"

	"thinkwire/proxytest"
)

func TestOnlyTheAnswerIsMasked(t *testing.T) {
	engine := new(proxytest.Engine).Start(t)
	proxy := proxytest.Start(t, engine.URL, "stages: {reasoning_split: true, mask_digits: true}", spec)

	for _, form := range []string{proxytest.Streamed, proxytest.Whole} {
		got := proxy.Chat(proxytest.Ask("<think>|6 times 7|</think>|It is 4|2.", form, `"logprobs":true`))
		if got.Reasoning != "6 times 7" || got.Content != "It is ##." || len(got.Logprobs) > 0 {
			t.Errorf("got %s", got.Body)
		}
	}
}
