package backend

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"thinkwire/stages/format"
)

// A Prompt is the shape of a request's prompt: all that can change how the
// rendered prompt ends, and none of the client's messages. Requests of one
// shape share one look-up. It borrows nothing from the request.
type Prompt struct {
	// Arguments are those of the template, as JSON. Effort is reasoning_effort.
	Arguments map[string]string
	Effort    string
	Template  string // the request's own chat template
	// Altered is set if something was left out that could change the prompt's end.
	Altered bool
	// Opened is set if the reply is a stored one, whose prompt was known to open a block.
	Opened bool
	// Unfamiliar is set if the request has a member that the proxy does not know,
	// which a server might take for a switch.
	Unfamiliar bool
	// members are the request's other switches, as JSON.
	members map[string]string

	system, user string // the phrases that switch thinking in those messages
	hasSystem    bool
	Tools        bool
	AfterTool    bool // the last message is a tool's result

	NoGenerationPrompt bool
	Continues          bool   // the last message is the assistant's, and is continued
	Continued          string // its text

	reworded bool // the last message says something else, to show what the template adds to it
}

// AddArguments copies an object of template arguments. Only short scalars can be
// switches. Anything else, which may be a URL or a document, gets a stand-in that
// is as true or as empty.
func (p *Prompt) AddArguments(object gjson.Result) {
	const maxArguments, maxKey, maxSwitch = 32, 64, 24
	if !object.IsObject() {
		return
	}
	for key, value := range object.All() {
		if len(key.Str) > maxKey || len(p.Arguments) == maxArguments {
			p.Altered = true
			return
		}
		raw := value.Raw
		switch {
		case value.Type == gjson.JSON && strings.TrimSpace(raw[1:len(raw)-1]) == "":
			raw = raw[:1] + raw[len(raw)-1:]
		case value.IsArray():
			raw = `["text"]`
		case value.IsObject():
			raw = `{"text":"text"}`
		case len(raw) > maxSwitch || strings.ContainsAny(raw, ":/"):
			raw = `"text"`
		}
		// What was left out could end the prompt with a marker, or be a number.
		if raw != value.Raw && (value.Type == gjson.Number || mayHoldMarker(value.String())) {
			p.Altered = true
		}
		p.Set(strings.Clone(key.Str), strings.Clone(raw))
	}
}

func mayHoldMarker(text string) bool {
	return strings.ContainsAny(text, "<◁") || strings.Contains(text, `\u`) || strings.Contains(text, "THINK")
}

// Set gives the template argument key a JSON value.
func (p *Prompt) Set(key, raw string) {
	if p.Arguments == nil {
		p.Arguments = map[string]string{}
	}
	p.Arguments[key] = raw
}

// SetEffort takes a request's reasoning effort, unless that is absent.
func (p *Prompt) SetEffort(effort gjson.Result) {
	const longest = 16 // it goes into a cache key
	switch {
	case effort.Type == gjson.String && len(effort.Str) <= longest:
		p.Effort = strings.Clone(effort.Str)
	case effort.Type != gjson.Null:
		p.Altered = true
	}
}

// AddSwitch notes a member with which some servers turn thinking on or off.
func (p *Prompt) AddSwitch(key string, value gjson.Result) {
	const longest = 128 // it goes into a cache key
	switch raw := value.Get("@ugly").Raw; {
	case value.Type == gjson.Null:
	case len(raw) > longest || strings.Contains(raw, "/") || mayHoldMarker(raw):
		p.Altered = true
	case p.members == nil:
		p.members = map[string]string{key: strings.Clone(raw)}
	default:
		p.members[key] = strings.Clone(raw)
	}
}

// AddSystem notes a system message. The first that has a switch counts.
func (p *Prompt) AddSystem(message string) {
	p.hasSystem = true
	if p.system == "" {
		p.system = switchPhrases(message)
	}
}

// SetUser notes the user's last message.
func (p *Prompt) SetUser(message string) { p.user = switchPhrases(message) }

// switchPhrases returns the phrases in a message that some templates look for to turn
// thinking on or off.
func switchPhrases(message string) (found string) {
	if !strings.Contains(message, "think") {
		return ""
	}
	for _, phrase := range []string{"/no_think", "/nothink", "detailed thinking on", "detailed thinking off"} {
		if strings.Contains(message, phrase) {
			found += " " + phrase
		}
	}
	if strings.Count(message, "/think") > strings.Count(message, "</think") {
		found += " /think"
	}
	return found
}

// switches returns the arguments as package format reads them.
func (p *Prompt) switches() map[string]string {
	values := map[string]string{}
	if p.Effort != "" {
		values["reasoning_effort"] = p.Effort
	}
	for _, key := range slices.Sorted(maps.Keys(p.members)) {
		value := gjson.Parse(p.members[key])
		for _, said := range value.Get("[@this,type,enabled,enable_thinking,thinking]").Array() {
			if said.Type != gjson.JSON {
				values["thinking"], values["enable_thinking"] = said.String(), said.String()
			}
		}
	}
	for key, raw := range p.Arguments {
		if raw != "null" {
			values[key] = gjson.Parse(raw).String()
		}
	}
	return values
}

// shape is the same for prompts that end alike.
func (p *Prompt) shape() string { return digest(p.request(route{body: "{}"})) }

// request returns a chat request of the prompt's shape, built on the route's body.
func (p *Prompt) request(r route) string {
	body, messages := r.body, ""
	set := func(path string, value any) { body, _ = sjson.Set(body, path, value) } // fails only on a bad path
	say := func(role, content, more string) {
		messages += `,{"role":"` + role + `","content":"` + content + `"` + more + "}" // none of which needs escaping
	}

	if p.hasSystem {
		say("system", strings.TrimSpace("Be brief."+p.system), "")
	}
	question, result := format.SampleQuestion+p.user, "1"
	if p.reworded {
		question, result = question+" Go", "Done"
	}
	say("user", question, "")
	if p.AfterTool {
		arguments := `"{}"`
		if r.native {
			arguments = "{}"
		}
		say("assistant", "", `,"tool_calls":[{"function":{"arguments":`+arguments+`,"name":"f"},"id":"call00001","type":"function"}]`)
		say("tool", result, `,"tool_call_id":"call00001"`)
	}
	if p.Continues {
		say("assistant", "Well", "")
		set("continue_final_message", true)
	}
	body, _ = sjson.SetRaw(body, "messages", "["+messages[len(","):]+"]")
	if p.Continues || p.NoGenerationPrompt {
		set("add_generation_prompt", false)
	}
	if p.Tools {
		body, _ = sjson.SetRaw(body, "tools", `[{"function":{"description":"A tool.","name":"f","parameters":{"properties":{},"type":"object"}},"type":"function"}]`)
	}
	if p.Template != "" {
		set("chat_template", p.Template)
	}
	if p.Effort != "" {
		set("reasoning_effort", p.Effort)
	}
	if p.Effort != "" && r.native {
		set("think", p.Effort != "none")
	}
	for _, key := range slices.Sorted(maps.Keys(p.members)) {
		if !r.native { // whose think is not read from a chat request
			body, _ = sjson.SetRaw(body, key, p.members[key])
		}
	}
	if len(p.Arguments) > 0 {
		members := make([]string, 0, len(p.Arguments))
		for _, key := range slices.Sorted(maps.Keys(p.Arguments)) {
			members = append(members, string(gjson.AppendJSONString(nil, key))+":"+p.Arguments[key])
		}
		body, _ = sjson.SetRaw(body, "chat_template_kwargs", "{"+strings.Join(members, ",")+"}")
	}
	return body
}
