package reply

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/bench/internal/script"
)

// checkRunnable checks what an agent needs of any model's calls.
func (c *Choice) checkRunnable(req *script.Request) *Fault {
	if c.Finish == "tool_calls" && len(c.Calls) == 0 {
		return Faultf(WrongCall, "the finish reason announces calls, but there is none")
	}
	for i, call := range c.Calls {
		switch {
		case c.Finish == "length" && i == len(c.Calls)-1: // the limit may have cut it
		case call.ID == "":
			return Faultf(WrongCall, "the call of %s has no id", Excerpt(call.Name))
		case !slices.Contains(req.ToolNames, call.Name):
			return Faultf(WrongCall, "%s is not one of the tools", Excerpt(call.Name))
		case !json.Valid(call.Arguments) || !gjson.ParseBytes(call.Arguments).IsObject():
			return Faultf(WrongCall, "the arguments are not a JSON object: %s", Excerpt(string(call.Arguments)))
		}
	}
	return nil
}

// checkCall compares a choice with a script that has begun its call. Parsers differ in
// the spacing that they keep, and in what they make of a call that the limit cut.
func (c *Choice) checkCall(want script.Script, textBefore string) *Fault {
	if want.Finish() == "length" {
		return c.checkFinish("length")
	}
	if fault := compareText("content", strings.TrimRight(c.Content(), space), strings.TrimRight(textBefore, space)); fault != nil {
		return fault
	}
	if len(c.Calls) != 1 || c.Calls[0].Name != script.Tool {
		return Faultf(WrongCall, "want one call of %s, got %s", script.Tool, Excerpt(fmt.Sprintf("%s", c.Calls)))
	}
	_, _, arguments := want.Parsed(0, want.Len())
	var got, wanted any
	if json.Unmarshal(c.Calls[0].Arguments, &got) != nil || json.Unmarshal([]byte(arguments), &wanted) != nil || !reflect.DeepEqual(got, wanted) {
		return Faultf(WrongCall, "the arguments are %s, want %s", Excerpt(string(c.Calls[0].Arguments)), Excerpt(arguments))
	}
	return c.checkFinish("tool_calls")
}
