// Package all lists the stages. A new stage is one folder and one line here.
package all

import (
	"thinkwire/stages"
	answerstop "thinkwire/stages/answer_stop"
	"thinkwire/stages/history"
	includereasoning "thinkwire/stages/include_reasoning"
	loopguard "thinkwire/stages/loop_guard"
	reasoningpreview "thinkwire/stages/reasoning_preview"
	reasoningsplit "thinkwire/stages/reasoning_split"
	structuredoutput "thinkwire/stages/structured_output"
	thinkingbudget "thinkwire/stages/thinking_budget"
	tokencount "thinkwire/stages/token_count"
	toolcalls "thinkwire/stages/tool_calls"
	usageinjection "thinkwire/stages/usage_injection"
)

// Specs returns the stages in the order in which they run, whatever the order
// in the config file. All configs that are made from one list share what its
// stages remember, so a process calls it once.
func Specs() []stages.Spec {
	return []stages.Spec{
		reasoningsplit.Spec,   // the rest read its format and labels
		structuredoutput.Spec, // makes a forced answer a call before stop strings can match in it
		toolcalls.Spec,        // likewise
		answerstop.Spec,       // the last to change what the reply holds
		thinkingbudget.Spec,   // must see the constraint and the stop strings that the backend gets
		loopguard.Spec,        // likewise
		history.Spec(),        // remembers the reasoning and the calls that the stages above have settled
		tokencount.Spec,       // counts what the stages above have left
		usageinjection.Spec,   // publishes that count
		reasoningpreview.Spec, // only hides, so it follows all that change the text
		includereasoning.Spec, // last, so that nothing can undo the hiding
	}
}
