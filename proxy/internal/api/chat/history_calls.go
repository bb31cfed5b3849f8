package chat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/internal/digest"
	"thinkwire/proxy/internal/api"
	"thinkwire/sse"
	"thinkwire/stages"
)

// earlierCalls are a message's tool_calls.
type earlierCalls struct {
	elements []string
	given    []stages.TurnCall // those that call a function
	places   []int             // of each of them among the elements
}

func readCalls(list string) (c earlierCalls) {
	c.elements = slices.Collect(sse.Elements(list))
	for i, call := range c.elements {
		if function := sse.Member(call, "function"); strings.HasPrefix(function, "{") {
			c.places = append(c.places, i)
			c.given = append(c.given, stages.TurnCall{
				ID: sse.StringIn(call, "id"), Name: sse.StringIn(function, "name"), Arguments: digest.Arguments(sse.Member(function, "arguments")),
			})
		}
	}
	return c
}

// write returns the list with what a stage has changed.
func (c earlierCalls) write(edited []stages.TurnCall) string {
	for i, call := range edited {
		element := &c.elements[c.places[i]]
		if call.ID != c.given[i].ID {
			*element = string(api.JSON(*element).Set("id", api.Quote(call.ID)))
		}
		if call.Arguments != c.given[i].Arguments {
			*element = string(api.JSON(*element).Set("function.arguments", api.Quote(call.Arguments)))
		}
	}
	return "[" + strings.Join(c.elements, ",") + "]"
}

// sortResults puts the results with which later begins into the order of a turn's calls, and reports whether any
// moved. Agents send them as they finish, but most templates print no ids, so a model pairs them by position.
func sortResults(turn string, later []string) bool {
	n := 0
	for n < len(later) && roleOf(later[n]) == "tool" {
		n++
	}
	if n < 2 {
		return false
	}
	places := map[string]int{}
	for i, id := range gjson.Get(turn, "tool_calls.#.id").Array() {
		if _, repeated := places[id.Str]; repeated {
			return false
		}
		places[id.Str] = i
	}
	type placed struct {
		place  int
		result string
	}
	results := make([]placed, n)
	for i, result := range later[:n] {
		place, known := places[sse.StringIn(result, "tool_call_id")]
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

// editResult returns a result with the id of its call, or "" if it has that.
func (ids callIDs) editResult(result string) api.JSON {
	id := sse.StringIn(result, "tool_call_id")
	waiting := ids[id]
	if len(waiting) > 1 {
		ids[id] = waiting[1:]
	}
	if len(waiting) == 0 || waiting[0] == id {
		return ""
	}
	return api.JSON(result).Set("tool_call_id", api.Quote(waiting[0]))
}
