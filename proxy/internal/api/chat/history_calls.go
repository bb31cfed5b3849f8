package chat

import (
	"cmp"
	"slices"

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

// sortResults puts the results with which later begins into the order of a turn's calls, and reports whether any
// moved. Agents send them as they finish, but most templates print no ids, so a model pairs them by position.
func sortResults(turn gjson.Result, later []gjson.Result) bool {
	n := 0
	for n < len(later) && later[n].Get("role").Str == "tool" {
		n++
	}
	if n < 2 {
		return false
	}
	places := map[string]int{}
	for i, id := range turn.Get("tool_calls.#.id").Array() {
		if _, repeated := places[id.Str]; repeated {
			return false
		}
		places[id.Str] = i
	}
	type placed struct {
		place  int
		result gjson.Result
	}
	results := make([]placed, n)
	for i, result := range later[:n] {
		place, known := places[result.Get("tool_call_id").Str]
		if results[i] = (placed{place, result}); !known {
			return false
		}
	}
	byPlace := func(a, b placed) int { return cmp.Compare(a.place, b.place) }
	if slices.IsSortedFunc(results, byPlace) {
		return false
	}
	slices.SortStableFunc(results, byPlace)
	for i := range results {
		later[i] = results[i].result
	}
	return true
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
