package script

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func ask(question string) *Request {
	return &Request{Last: question}
}

func TestLayout(t *testing.T) {
	// Each token is shown as itself, or as "w" if it is a word.
	tests := []struct {
		name      string
		shape     Shape
		limit     int
		want      string
		reasoning int
		finish    string
	}{
		{"unopened", Shape{Unopened, 4, 3, 1}, 0, "<think>|\n|w|w|\n|</think>|\n\n|w|w|.|<|im_end|>", 4, "stop"},
		{"opened", Shape{Opened, 3, 1, 1}, 0, "w|w|\n|</think>|\n\n|w|<|im_end|>", 3, "stop"},
		{"thinking off", Shape{Closed, 9, 2, 1}, 0, "w|.|<|im_end|>", 0, "stop"},
		{"empty parts", Shape{Unopened, 0, 0, 1}, 0, "<think>|</think>|\n\n|<|im_end|>", 0, "stop"},
		{"cut in the reasoning", Shape{Unopened, 4, 3, 1}, 3, "<think>|\n|w", 2, "length"},
		{"cut before the end", Shape{Closed, 0, 2, 1}, 2, "w|.", 0, "length"},
		{"limit just enough", Shape{Closed, 0, 2, 1}, 3, "w|.|<|im_end|>", 0, "stop"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			req := ask("q")
			req.MaxTokens = &tt.limit
			s := New(tt.shape, req, 0)
			var got []string
			for i := range s.Len() {
				token := s.Token(i)
				if token.ID >= firstStarterID && token.ID < turnStartID {
					token.Text = "w"
				}
				got = append(got, token.Text)
			}
			if strings.Join(got, "|") != tt.want || s.ReasoningTokens() != tt.reasoning || s.Finish() != tt.finish {
				t.Errorf("got %q, %d of reasoning, %s; want %q, %d, %s",
					got, s.ReasoningTokens(), s.Finish(), tt.want, tt.reasoning, tt.finish)
			}
		})
	}
}

func TestTextFollowsTheLastMessageAndTheChoice(t *testing.T) {
	raw := func(req *Request, choice int) string { return New(Shape{Unopened, 30, 9, 1}, req, choice).Raw() }
	withHistory, err := ParseRequest([]byte(`{"messages":[{"content":"earlier"},{"content":"a"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	switch a := raw(ask("a"), 0); {
	case a != raw(withHistory, 0):
		t.Error("an earlier turn changed the text")
	case a == raw(ask("b"), 0):
		t.Error("two questions have the same text")
	case a == raw(ask("a"), 1):
		t.Error("two choices have the same text")
	}
}

// A proxy that counts by tokenizing again must be able to get the exact count.
func TestTextEncodesToItsOwnTokens(t *testing.T) {
	tokenizer := NewTokenizer()
	rapid.Check(t, func(t *rapid.T) {
		req := ask(rapid.String().Draw(t, "question"))
		req.ToolNames = []string{rapid.SampledFrom([]string{"other", Tool}).Draw(t, "tool")}
		s := New(Shape{
			Start:     rapid.SampledFrom([]Start{Unopened, Opened, Closed}).Draw(t, "start"),
			Reasoning: rapid.IntRange(0, 300).Draw(t, "reasoning"),
			Answer:    rapid.IntRange(0, 300).Draw(t, "answer"),
		}, req, 0)
		var want []int
		for i := range s.Len() {
			want = append(want, s.Token(i).ID)
		}
		if got := tokenizer.Encode(s.Raw() + TurnEnd); !slices.Equal(got, want) {
			t.Fatalf("%q encodes to %v, want %v", s.Raw(), got, want)
		}
	})
}

func FuzzTokenizer(f *testing.F) {
	for _, seed := range []string{"", "<think>a</think>", "</thin", "\x00\xff 答", " the th\n\n\n", Prose(200)} {
		f.Add(seed)
	}
	tokenizer := NewTokenizer()
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := tokenizer.Decode(tokenizer.Encode(text)); got != text || err != nil {
			t.Errorf("%q came back as %q, %v", text, got, err)
		}
	})
}

func TestID(t *testing.T) {
	for _, want := range []Shape{{Unopened, 0, 0, 1}, {Opened, 64, 32, 3}, {Closed, MaxTokens, MaxTokens, MaxPerChunk}} {
		if got, ok := ParseID(want.ID(1<<32 - 1)); !ok || got != want {
			t.Errorf("%+v came back as %+v, %v", want, got, ok)
		}
	}
	if shape, ok := ParseID("chatcmpl-43eb5a1704f14b0bbcd13668efac382e"); ok {
		t.Errorf("a real server's id was read as %+v", shape)
	}
}

func FuzzParseID(f *testing.F) {
	f.Add(Shape{Opened, 64, 32, 1}.ID(7))
	f.Add(idPrefix + strings.Repeat("0", 24))
	f.Add(idPrefix)
	f.Fuzz(func(t *testing.T, id string) {
		shape, ok := ParseID(id)
		if !ok {
			return
		}
		if again, _ := ParseID(shape.ID(0)); again != shape || New(shape, ask(""), 0).Chunks() < 1 {
			t.Errorf("%q gave the unusable shape %+v", id, shape)
		}
	})
}

func TestParseRequestJoinsParts(t *testing.T) {
	got, err := ParseRequest([]byte(`{"messages":[{"role":"user","content":[{"text":"a"},{"type":"image_url"},{"text":"b"}]}]}`))
	if err != nil || got.Last != "a\nb" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzParseRequest(f *testing.F) {
	f.Add(`{"messages":[{"role":"user","content":[{"text":"a"}]}],"n":2,"max_tokens":1}`)
	f.Add(`{"messages":[{"content":null}],"max_completion_tokens":-1}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, body string) {
		req, err := ParseRequest([]byte(body))
		if err == nil && (req.Choices() < 1 || New(Shape{Unopened, 3, 3, 1}, req, 0).Len() < 1) {
			t.Errorf("%q was accepted but has no reply", body)
		}
	})
}
