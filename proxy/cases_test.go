package proxy_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"thinkwire/proxytest"
)

// readCases reads a file of the folder that THINKWIRE_CASES names.
func readCases[T any](t *testing.T, name string) (cases []T) {
	folder := os.Getenv("THINKWIRE_CASES")
	if folder == "" {
		t.Skip("THINKWIRE_CASES is not set")
	}
	content, err := os.ReadFile(filepath.Join(folder, name))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(content)) {
		var c T
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		t.Fatalf("%s has no cases", name)
	}
	return cases
}

type peerCase struct {
	ID, Parser, Reasoning, Content string
	Inside                         bool `json:"starts_in_reasoning"`
	Chunks                         []string
	Disputed                       bool
}

// playChunks answers with the pieces of text in the request's own member "chunks".
func playChunks(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Stream bool
		Chunks []string
	}
	_ = json.NewDecoder(r.Body).Decode(&request)
	if !request.Stream {
		proxytest.Reply(200, `{"choices":[{"message":{"content":`+quote(strings.Join(request.Chunks, ""))+`},`+stop+`}]}`)(w, r)
		return
	}
	var events []string
	for _, chunk := range request.Chunks {
		events = append(events, content(chunk))
	}
	proxytest.Events(append(events, delta("", stop), "[DONE]")...)(w, r)
}

func TestPeerCases(t *testing.T) {
	cases := readCases[peerCase](t, "peer-cases.jsonl")
	settings := core("whitespace: keep") + "models:\n"
	for _, c := range cases {
		start := map[bool]string{true: "inside", false: "outside"}[c.Inside]
		settings += fmt.Sprintf("- {match: %q, stages: {reasoning_split: {format: %s, start: %s}}}\n", c.ID, c.Parser, start)
	}
	p := serve(t, &proxytest.Engine{Dialect: "openai", Handlers: proxytest.OnChat(playChunks)}, settings)

	for _, c := range cases {
		play := func(form string, chunks []string) proxytest.Chat {
			list, _ := json.Marshal(chunks)
			return p.Chat(fmt.Sprintf(`{"model":%q,"chunks":%s,%s,%s}`, c.ID, list, tools, form))
		}
		whole := play(proxytest.Whole, c.Chunks)
		if c.Disputed {
			c.Reasoning, c.Content = whole.Reasoning, whole.Content
		}
		characters := strings.Split(strings.Join(c.Chunks, ""), "")
		for _, got := range []proxytest.Chat{whole, play(proxytest.Streamed, c.Chunks), play(proxytest.Streamed, characters)} {
			if got.Status != 200 || got.Reasoning != c.Reasoning || got.Content != c.Content || got.Error.Exists() {
				t.Errorf("%s: %q gave %q and %q, want %q and %q", c.ID, c.Chunks, got.Reasoning, got.Content, c.Reasoning, c.Content)
			}
		}
	}
}
