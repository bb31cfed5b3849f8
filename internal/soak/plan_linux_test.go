package soak

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"

	"thinkwire/proxytest"
)

const (
	chatRoute        = "/v1/chat/completions"
	completionsRoute = "/v1/completions"
	embeddingsRoute  = "/v1/embeddings"
	rerankRoute      = "/v1/rerank"

	// mark comes before a request's number, which the proxy's own trials lack.
	mark = "soak-"

	hugePrompt = 8 << 20
)

// A fault is what goes wrong with one request.
type fault string

const (
	noFault       fault = ""
	clientLeaves  fault = "leaves" // once the backend has delivered its thought
	clientPauses  fault = "pauses"
	backendBreaks fault = "breaks"
	backendStalls fault = "stalls"
)

// A plan is one request and its reply.
type plan struct {
	number              int
	route               string
	padding             int // bytes of the prompt
	thoughts            int // tokens
	stream, hide, calls bool
	fault               fault
	gate                <-chan struct{} // if set, the reply waits for it to close, as in an engine's queue
}

func drawPlan(number int) plan {
	r := rand.New(rand.NewPCG(1, uint64(number)))
	routes := []string{
		chatRoute, chatRoute, chatRoute, chatRoute, proxytest.Responses, proxytest.Responses, proxytest.Messages, proxytest.Messages,
		completionsRoute, []string{embeddingsRoute, rerankRoute}[r.IntN(2)],
	}
	p := plan{number: number, route: routes[r.IntN(len(routes))], padding: r.IntN(200), thoughts: 1 + r.IntN(20)}
	if r.IntN(50) == 0 {
		p.padding = 100_000 + r.IntN(400_000) // an agent's conversation
	}
	if p.route == embeddingsRoute || p.route == rerankRoute {
		return p
	}
	if p.stream = r.IntN(3) > 0; r.IntN(400) == 0 {
		p.thoughts = 1 + r.IntN(3000)
	}
	if p.hasStages() {
		p.hide, p.calls = r.IntN(4) == 0, r.IntN(5) == 0
	}
	switch chance := r.IntN(1000); {
	case chance < 60:
		p.fault = clientLeaves
	case chance < 80:
		p.fault = clientPauses
	case chance < 110:
		p.fault = backendBreaks
	case chance < 112 && p.stream:
		p.fault = backendStalls
	}
	return p
}

func (p plan) hasStages() bool {
	return p.route == chatRoute || p.route == proxytest.Responses || p.route == proxytest.Messages
}

func (p plan) promptTokens() int { return 5 + min(p.padding, 500_000)/4 }

// word is each token of the thought, so text that strays into another reply shows.
func (p plan) word() string { return strconv.Itoa(p.number) + " " }

func (p plan) thought() string { return strings.Repeat(p.word(), p.thoughts) }

func (p plan) arguments() string { return fmt.Sprintf(`{"n":%d}`, p.number) }

// answer returns the tokens between the closer and the end token.
func (p plan) answer() []string {
	if p.calls {
		return []string{"<tool_call>", "\n" + `{"name": "f", `, `"arguments": ` + p.arguments() + "}\n", "</tool_call>"}
	}
	return []string{"It is ", p.word()}
}

// lines is what all prompts are cut from, so that a flood of them does not starve the backend.
var lines = sync.OnceValue(func() string { return strings.Repeat(`a line\n`, hugePrompt/8) })

func (p plan) request() (_ io.Reader, size int) {
	const schema = `{"type":"object","properties":{"n":{"type":"integer"}}}`
	text := fmt.Sprintf(`"%s%d PADDING"`, mark, p.number)
	var members, tool string
	switch p.route {
	case chatRoute:
		members = `"messages":[{"role":"user","content":` + text + `}]`
		tool = `{"type":"function","function":{"name":"f","parameters":` + schema + `}}`
		if p.stream {
			members += `,"stream_options":{"include_usage":true}`
		}
	case proxytest.Responses:
		members = `"input":` + text + `,"store":false`
		tool = `{"type":"function","name":"f","strict":false,"parameters":` + schema + `}`
	case proxytest.Messages:
		members = `"messages":[{"role":"user","content":` + text + `}],"max_tokens":9000`
		tool = `{"name":"f","input_schema":` + schema + `}`
	case completionsRoute:
		members = `"prompt":` + text
	default:
		members = `"input":` + text
	}
	if p.calls {
		members += `,"tools":[` + tool + `]`
	}
	if p.hide {
		members += `,"include_reasoning":false`
	}
	head, tail, _ := strings.Cut(fmt.Sprintf(`{"model":"m",%s,"stream":%t}`, members, p.stream), "PADDING")
	padding := lines()[:p.padding/8*8]
	return io.MultiReader(strings.NewReader(head), strings.NewReader(padding), strings.NewReader(tail)), len(head) + len(padding) + len(tail)
}

// blocks returns the right reply on a route that has stages, in the form of [proxytest.Blocks.List].
func (p plan) blocks() (list []string) {
	if !p.hide {
		list = append(list, "reasoning: "+p.thought())
	}
	if p.calls {
		return append(list, "call: f "+p.arguments())
	}
	return append(list, "answer: "+strings.Join(p.answer(), ""))
}
