// Package all lists the stages. A new stage is one folder and one line here.
package all

import (
	"thinkwire/stages"
	includereasoning "thinkwire/stages/include_reasoning"
	reasoningsplit "thinkwire/stages/reasoning_split"
	tokencount "thinkwire/stages/token_count"
	usageinjection "thinkwire/stages/usage_injection"
)

// Specs returns the stages in the order in which they run, whatever the order
// in the config file.
func Specs() []stages.Spec {
	return []stages.Spec{
		reasoningsplit.Spec,   // the rest read its format and labels
		tokencount.Spec,       // counts what the stages above have left
		usageinjection.Spec,   // publishes that count
		includereasoning.Spec, // last, so that nothing can undo the hiding
	}
}
