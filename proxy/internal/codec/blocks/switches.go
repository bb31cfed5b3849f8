package blocks

import (
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/codec"
	"thinkwire/stages"
)

// Switches are the members of a request that can decide whether its reply starts
// with reasoning. The backend renders a chat request, which obeys them all, so
// the rendering proves nothing about one that the route may ignore.
type Switches struct {
	plain    backend.Prompt // with none of them
	list     []promptSwitch // a later one overrides an earlier
	unproven uint           // a bit for each in list
}

type promptSwitch struct {
	path  string
	apply func(*backend.Prompt)
}

// Add notes the switch at path, and what it does to the prompt if it is obeyed.
func (s *Switches) Add(path string, support backend.Support, apply func(*backend.Prompt)) {
	switch support {
	case backend.Ignored:
		return
	case backend.Unproven:
		s.unproven |= 1 << len(s.list)
	}
	s.list = append(s.list, promptSwitch{path, apply})
}

// Apply gives the finished prompt every switch that the route may obey.
func (s *Switches) Apply(p *backend.Prompt) {
	s.plain = *p
	*p = s.without(0)
}

// without returns the prompt of a server that ignores a set of the switches.
func (s *Switches) without(ignored uint) backend.Prompt {
	p := s.plain
	for i, sw := range s.list {
		if ignored&(1<<i) == 0 {
			sw.apply(&p)
		}
	}
	return p
}

// Settle begins the body for the backend. It makes the start a guess if that
// depends on an unproven switch or constraint. Under hiding, no such guess lets
// reasoning pass as answer.
func (e *Exchange) Settle(r *stages.Request) (codec.Body, error) {
	s, body := &e.Switches, codec.WithoutHiding(e.body, r)
	if s.unproven == 0 && !r.Asked.Constraint.Unproven || !r.Format.Splits() {
		return body, nil
	}
	prompt, inside := s.without(0), r.Start(nil).Inside
	doubtful := s.canMove(e.server, r, inside)
	if doubtful && !inside && r.Send.Hiding == stages.Hidden {
		// Either guess could be costly: one shows reasoning, the other hides the answer.
		body, prompt, doubtful = s.strip(body), s.without(s.unproven), false
		e.server.Reshape(prompt)
		inside = r.Start(nil).Inside
	}
	if r.Asked.Constraint.Unproven && inside {
		doubtful = doubtful || !r.Backend.HasParser()
		if r.Send.Hiding.Hides() {
			r.Send.Constraint = stages.Constraint{} // reasoning can begin as JSON does
		}
	}
	if doubtful && r.Send.Hiding == stages.Enforced {
		return nil, &stages.Refusal{Unavailable: true, Message: "on this route the backend may ignore the request's thinking switch " +
			"or output format, so hidden reasoning could show; leave it out, or use /v1/chat/completions"}
	}
	prompt.Altered = prompt.Altered || doubtful
	e.server.Reshape(prompt)
	return body, nil
}

// canMove reports whether ignoring some of the unproven switches changes the
// start. It leaves the server with any of those prompts.
func (s *Switches) canMove(server codec.Server, r *stages.Request, inside bool) bool {
	for ignored := s.unproven; ignored != 0; ignored = (ignored - 1) & s.unproven { // each subset
		server.Reshape(s.without(ignored))
		if start := r.Start(nil); start.Inside != inside || start.Guessed() && r.Send.Hiding == stages.Enforced {
			return true
		}
	}
	return false
}

// strip removes the unproven switches from the request.
func (s *Switches) strip(body codec.Body) codec.Body {
	for i, sw := range s.list {
		if s.unproven&(1<<i) != 0 {
			body = body.Delete(sw.path)
		}
	}
	return body
}
