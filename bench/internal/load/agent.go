package load

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"thinkwire/bench/internal/reply"
	"thinkwire/bench/internal/script"
)

// The sizes, in bytes, of the parts of an agent's requests.
const (
	instructionBytes = 4000
	descriptionBytes = 600
	thoughtBytes     = 300
	resultBytes      = 3000
)

// toolParameters has each tool's one parameter.
var toolParameters = [][2]string{
	{script.Tool, "content"}, {"read_file", "path"}, {"list_files", "path"}, {"search", "pattern"},
	{"run", "command"}, {"apply_patch", "patch"}, {"plan", "steps"}, {"ask", "question"},
}

func instructions() string {
	return "You are a coding agent. Call a tool in every turn. Ignore the rest of this message." + script.Prose(instructionBytes)
}

func tools(d dialect) []byte {
	var tools [][]byte
	for _, tool := range toolParameters {
		schema := fmt.Sprintf(`{"type":"object","properties":{%[1]q:{"type":"string"}},"required":[%[1]q]}`, tool[1])
		tools = append(tools, fmt.Appendf(nil, d.toolFormat, quote(tool[0]), quote(script.Prose(descriptionBytes)), schema))
	}
	return list(tools)
}

// agents hands out the sessions of a load. A request goes on with a session that
// is waiting, if there is one, so there are as many as requests were ever under way.
type agents struct {
	dialect dialect
	turns   int    // of a session
	past    []byte // the made-up turns that every session starts with, after its task
	output  string // of a tool

	mu      sync.Mutex
	waiting []*session
}

// A session is one agent's conversation.
type session struct {
	task, history []byte // before and after the shared past
	last          string // the text of the last message
	turns         int
}

func newAgents(d dialect, turns, pastBytes int) *agents {
	a := &agents{dialect: d, turns: turns, output: script.Prose(resultBytes)}
	for i := 0; len(a.past) < pastBytes; i++ {
		call := reply.Call{ID: fmt.Sprintf("call_%024d", i), Name: "read_file", Arguments: fmt.Appendf(nil, `{"path": "src/part%d.txt"}`, i)}
		a.past = d.appendTurn(a.past, turn{
			reasoning: strings.TrimSpace(script.Prose(thoughtBytes)), field: "reasoning", signature: "made-up",
			calls: []reply.Call{call}, result: a.output,
		})
	}
	return a
}

// take returns a waiting session, or begins task number n.
func (a *agents) take(n int64) *session {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.waiting) > 0 {
		s := a.waiting[0]
		a.waiting = a.waiting[1:]
		return s
	}
	s := &session{last: fmt.Sprintf("Write a file about the number %d.", n)}
	if s.task = message("user", s.last); a.dialect.systemKey == "" {
		s.task = slices.Concat(message("system", instructions()), []byte(","), s.task)
	}
	if len(a.past) > 0 {
		a.addTurn(s, turn{calls: []reply.Call{{ID: "call_list", Name: "list_files", Arguments: []byte(`{"path": "."}`)}}}, n)
	}
	return s
}

// addTurn gives the calls of t a result that no other turn has, so that no two replies are alike.
func (a *agents) addTurn(s *session, t turn, n int64) {
	t.result = fmt.Sprintf("Result %d:%s", n, a.output)
	s.history, s.last = a.dialect.appendTurn(s.history, t), t.result
}

// answer sends reply number n back into its session. A reply that leaves no call to run ends that.
func (a *agents) answer(s *session, c *reply.Choice, n int64) (endsEarly bool) {
	if s.turns++; s.turns == a.turns || len(c.Calls) == 0 || c.Finish == "length" {
		return s.turns < a.turns
	}
	a.addTurn(s, turn{reasoning: c.Reasoning(), field: c.ReasoningField, signature: c.Signature, content: c.Content(), calls: c.Calls}, n)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting = append(a.waiting, s)
	return false
}
