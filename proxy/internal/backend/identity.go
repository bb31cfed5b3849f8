package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// An Identity is what a server says about itself.
type Identity struct {
	Dialect *Dialect
	Version string // if it tells
	Models  []Card

	answered bool
}

// A Card is an entry of /v1/models.
type Card struct{ ID, Parent, Root string }

// owners maps the owned_by of a model's card to the server's dialect.
var owners = map[string]string{
	"vllm": "vllm", "vllm-frontend-rs": "vllm", "sglang": "sglang", "llamacpp": "llamacpp",
	"nvidia": "dynamo", "dynamo": "dynamo", "openai": "openai", "openai-internal": "openai",
	"self_hosted": "router",
}

// signatureRoutes are those that only one kind of server has, for when the cards do not
// say or cannot be read.
var signatureRoutes = []struct{ path, field, dialect string }{
	{"/version", "version", "vllm"},
	{"/api/version", "version", "ollama"},
	{"/props", "chat_template", "llamacpp"},
	{"/props", "role", "llamacpp"}, // in router mode
	{"/get_model_info", "model_path", "sglang"},
}

func (s *Server) identify(ctx context.Context) (*Identity, error) {
	list, err := s.call(ctx, "/v1/models", "")
	if err := s.count("/v1/models", err); err != nil && !isFinal(err) {
		return nil, err
	}
	id := &Identity{answered: true}
	for card := range list.Get("data").Values() {
		id.Models = append(id.Models, Card{card.Get("id").Str, card.Get("parent").Str, card.Get("root").Str})
	}
	owner := list.Get("data.0.owned_by").Str
	name := s.settings.Dialect
	if name == "auto" {
		name = owners[owner]
	}
	for _, tell := range signatureRoutes {
		// Once the dialect is known, only its version is left to ask for.
		if name != "" && (name != tell.dialect || tell.field != "version") {
			continue
		}
		reply, err := s.call(ctx, tell.path, "")
		unanswered := err != nil && !errors.As(err, new(statusError)) && !isFinal(err)
		if name == "" && unanswered {
			return nil, s.count(tell.path, err)
		}
		if reply.Get(tell.field).Type == gjson.String {
			name, id.Version = tell.dialect, reply.Get("version").Str
		}
	}
	id.Dialect = s.withParsers(ctx, dialectNamed(name, owner, id.Version))
	s.announce(id, errors.Is(err, errNotFound))
	return id, nil
}

// announce logs an identity that differs from the last.
func (s *Server) announce(id *Identity, unlisted bool) {
	var names []string
	for _, card := range id.Models[:min(len(id.Models), 8)] {
		names = append(names, card.ID)
	}
	dialect, models := strings.TrimSpace(id.Dialect.Name+" "+id.Version), strings.Join(names, ",")
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.announced == dialect+models {
		return
	}
	s.announced = dialect + models
	if unlisted && id.Dialect.Name == "openai" {
		s.log.Warn("the backend has no /v1/models; upstream.url should end before /v1/chat/completions", "upstream", s.settings.URL)
	}
	s.log.Info("found the backend", "upstream", s.settings.URL, "dialect", dialect, "models", models)
}

// withParsers notes what a server says of the parsers that it runs.
func (s *Server) withParsers(ctx context.Context, d *Dialect) *Dialect {
	if d.parser.path == "" {
		return d
	}
	info, _ := s.call(ctx, d.parser.path, "") // without it, nothing is known
	told := *d
	told.HasParser, told.LacksToolParser = info.Get(d.parser.output).Str != "", info.Get("tool_call_parser").Raw == "null"
	told.hasToolParser = info.Get("tool_call_parser").Str != ""
	return &told
}

// dialectNamed falls back on the dialect that adds the least to a request.
func dialectNamed(name, owner, version string) *Dialect {
	switch {
	case name == "vllm" && owner == "vllm-frontend-rs":
		return vllmRust()
	case name == "vllm":
		return vllm(version)
	}
	return cmp.Or(dialects[name], dialects["openai"])
}

func (id *Identity) card(model string) (Card, bool) {
	i := slices.IndexFunc(id.Models, func(c Card) bool { return c.ID == model || c.ID == model+":latest" })
	if i < 0 {
		return Card{}, false
	}
	return id.Models[i], true
}

// Omits reports whether the server lists its models, and not that one.
func (id *Identity) Omits(model string) bool {
	_, listed := id.card(model)
	return !listed && len(id.Models) > 0
}

// Names returns a model's name, then those of what it is an alias or adapter of.
func (id *Identity) Names(model string) []string {
	card, listed := id.card(model)
	// A server of one model may answer to any name, and vLLM takes none for its first.
	if !listed && (len(id.Models) == 1 || len(id.Models) > 1 && model == "") {
		card = id.Models[0]
		card.Parent = card.ID
	}
	parent, _ := id.card(card.Parent)
	names := []string{model, card.Parent, card.Root, parent.Root}
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// fingerprint changes when the model behind a name does.
func (id *Identity) fingerprint(model string) string {
	return fmt.Sprint(id.Dialect.Name, id.Version, id.Names(model))
}
