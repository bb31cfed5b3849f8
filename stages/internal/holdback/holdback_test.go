package holdback

import "testing"

func TestHeldTextComesBeforeTheNextChunk(t *testing.T) {
	var b Buffer
	for _, step := range []struct{ text, joined, held string }{
		{"a<", "a<", "<"},
		{"/t", "</t", "</t"},
		{"x<", "</tx<", "<"},
		{"b", "<b", ""},
		{"c", "c", ""},
	} {
		b.Recycle()
		text := []byte(step.text)
		joined := b.Join(text)
		b.Hold(joined[len(joined)-len(step.held):])
		if string(joined) != step.joined {
			t.Errorf("%q: joined %q, want %q", step.text, joined, step.joined)
		}
		clear(text) // a chunk's text is only on loan
		if string(b.Peek()) != step.held || b.Len() != len(step.held) {
			t.Errorf("%q: holds %d bytes, %q, want %q", step.text, b.Len(), b.Peek(), step.held)
		}
	}
}

func TestTakenTextStaysValidUntilRecycle(t *testing.T) {
	var b Buffer
	b.Hold(b.Join([]byte("ab")))
	taken := b.Take()
	b.Hold(b.Join([]byte("cd")))
	_ = append(taken, 'x') // must not reach what is held
	if string(taken) != "ab" || string(b.Peek()) != "cd" {
		t.Errorf("took %q and holds %q, want ab and cd", taken, b.Peek())
	}
}

func TestJoinCopiesNothingIfNothingIsHeld(t *testing.T) {
	text := []byte("a")
	if joined := new(Buffer).Join(text); &joined[0] != &text[0] {
		t.Error("the text was copied")
	}
}

func TestTextThatStaysHeldIsNotCopiedAgain(t *testing.T) {
	var b Buffer
	for range 10 {
		b.Hold(b.Join([]byte("a")))
	}
	if len(b.buf) != 10 {
		t.Errorf("has copied %d bytes to hold 10", len(b.buf))
	}
}

func TestRecycleBoundsTheMemory(t *testing.T) {
	var b Buffer
	for range 1000 {
		b.Recycle()
		joined := b.Join([]byte("word <"))
		b.Hold(joined[len(joined)-1:])
	}
	if cap(b.buf) > 64 {
		t.Errorf("keeps %d bytes to hold one", cap(b.buf))
	}
}
