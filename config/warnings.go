package config

import "thinkwire/stages"

// hidingWarnings finds what one stages block says about include_reasoning that
// reads as if it hid reasoning, but does not. pipeline is the block's result.
func (d *decoder) hidingWarnings(block map[string]setting, pipeline stages.Pipeline) []string {
	const toHide = "To hide it, write `include_reasoning: {default: false}`, and add `enforce: true` if clients may not ask for it."
	s, named := block["include_reasoning"]
	shows, hasDefault := d.boolOption(s, "default")
	enforces, _ := d.boolOption(s, "enforce")

	var warning string
	switch {
	case named && !s.on:
		warning = "`include_reasoning: false` turns off the stage that hides, so reasoning is shown. " + toHide +
			" To show it, write `include_reasoning: {default: true}`"
	case enforces && !hasDefault:
		warning = "`enforce: true` alone enforces `default: true`, so reasoning is shown, even to clients that ask to hide it. " +
			"To hide it, add `default: false`. To show it, add `default: true`"
	case hasDefault && !shows && find(pipeline, "reasoning_split") == nil:
		warning = "without the stage reasoning_split, reasoning is shown unless the backend has split it off. " +
			"To hide it all, add `reasoning_split:` to the stages"
	default:
		return nil
	}
	return []string{d.errorAt(s.line, "stages.include_reasoning: %s", warning).Error()}
}

// boolOption returns an option of a stage that has been decoded without error.
func (d *decoder) boolOption(s setting, key string) (value, given bool) {
	members, _ := d.members(s.options, "")
	for _, m := range members {
		if m.key.Value == key {
			given = d.decodeInto(m.value, &value, key) == nil
		}
	}
	return value, given
}
