package chat

import (
	"slices"
	"strings"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/backend"
)

// switchKeys turn thinking on or off on some servers.
var switchKeys = []string{"thinking", "enable_thinking", "think", "chat_template_args"}

// samplingKeys are members that the proxy does not read, and knows to leave the prompt alone.
var samplingKeys = []string{
	"temperature", "top_p", "top_k", "min_p", "typical_p", "seed", "top_logprobs", "logit_bias", "min_tokens", "ignore_eos",
	"frequency_penalty", "presence_penalty", "repetition_penalty", "repeat_penalty", "no_stop_trim", "best_of",
	"user", "metadata", "store", "service_tier", "safety_identifier", "prompt_cache_key", "cache_salt", "cache_prompt",
	"priority", "request_id", "rid", "function_call",
}

func readSwitches(body api.Object, p *backend.Prompt) {
	p.Template = strings.Clone(body.String("chat_template"))
	p.NoGenerationPrompt = !body.Bool("add_generation_prompt", true)
	reasoning := body.Within("reasoning", body.Raw("reasoning"), "effort", "enabled")
	p.SetEffort(reasoning.Get("effort"))
	p.SetEffort(body.Get("reasoning_effort"))
	p.AddArguments(body.Get("chat_template_kwargs"))
	p.AddSwitch("reasoning.enabled", reasoning.Get("enabled"))
	for _, key := range switchKeys {
		p.AddSwitch(key, body.Get(key))
	}
	p.Unfamiliar = slices.ContainsFunc(body.Others(), func(key string) bool { return !slices.Contains(samplingKeys, key) })
}
