package chat

import (
	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/api"
	"thinkwire/stages"
)

// earlierCalls are a message's tool_calls.
type earlierCalls struct {
	elements []gjson.Result
	given    []stages.TurnCall // those that call a function
	places   []int             // of each of them among the elements
}

func readCalls(list gjson.Result) (c earlierCalls) {
	if !list.IsArray() {
		return c
	}
	c.elements = list.Array()
	for i, call := range c.elements {
		if function := call.Get("function"); function.IsObject() {
			c.places = append(c.places, i)
			c.given = append(c.given, stages.TurnCall{ID: call.Get("id").Str, Name: function.Get("name").Str, Arguments: function.Get("arguments").String()})
		}
	}
	return c
}

// write returns the list with what a stage has changed.
func (c earlierCalls) write(edited []stages.TurnCall) string {
	for i, call := range edited {
		element := &c.elements[c.places[i]]
		if call.ID != c.given[i].ID {
			element.Raw = string(api.Body(element.Raw).Set("id", api.Quote(call.ID)))
		}
		if call.Arguments != c.given[i].Arguments {
			element.Raw = string(api.Body(element.Raw).Set("function.arguments", api.Quote(call.Arguments)))
		}
	}
	return joinList(c.elements)
}

// callIDs has, for each of the client's ids, those that the backend gets for it. Ids
// repeat, so a result belongs to the latest turn with its id, and within that goes by order.
type callIDs map[string][]string

func (ids callIDs) note(given, edited []stages.TurnCall) {
	for _, call := range given {
		delete(ids, call.ID)
	}
	for i, call := range given {
		ids[call.ID] = append(ids[call.ID], edited[i].ID)
	}
}

// editResult returns a result with the id of its call, or nil if it has that.
func (ids callIDs) editResult(result gjson.Result) api.Body {
	id := result.Get("tool_call_id").Str
	waiting := ids[id]
	if len(waiting) > 1 {
		ids[id] = waiting[1:]
	}
	if len(waiting) == 0 || waiting[0] == id {
		return nil
	}
	return api.Body(result.Raw).Set("tool_call_id", api.Quote(waiting[0]))
}
