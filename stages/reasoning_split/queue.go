package reasoningsplit

import "thinkwire/stages"

// A tokenQueue holds a choice's tokens until their kind is known.
type tokenQueue struct {
	tokens   []stages.Token
	labelled int // tokens[:labelled] leave with this chunk
	owned    int // tokens[:owned] borrow nothing from a chunk
	total    int // labelled in all
	checked  int // of the waiting tokens, those known to be no marker
	arena    []byte
	guessed  bool // a token was ever labelled by a guess

	answered bool // the last token to be labelled was answer or a call
}

// recycle forgets the tokens that left with the last chunk.
func (q *tokenQueue) recycle() {
	if q.labelled > 0 && q.labelled == len(q.tokens) && isOutsized(cap(q.tokens), q.labelled) {
		q.tokens, q.labelled = nil, 0
	}
	q.tokens = q.tokens[:copy(q.tokens, q.tokens[q.labelled:])]
	q.labelled, q.owned = 0, len(q.tokens)
	if len(q.tokens) == 0 {
		q.arena = q.arena[:0]
	}
}

// isOutsized reports whether to give up room that a burst of tokens has left.
func isOutsized(room, used int) bool { return room > min(64, 4*used) }

// handOver empties the queue of a choice that has ended, and returns its memory for another.
func (q *tokenQueue) handOver() (room []stages.Token) {
	room, q.tokens, q.labelled, q.owned = q.tokens[:0], nil, 0, 0
	return room
}

func (q *tokenQueue) push(tokens ...stages.Token) { q.tokens = append(q.tokens, tokens...) }

func (q *tokenQueue) waiting() []stages.Token { return q.tokens[q.labelled:] }

// label gives the next n tokens their kind.
func (q *tokenQueue) label(n int, kind stages.Kind) {
	for i := range q.waiting()[:n] {
		t := &q.tokens[q.labelled+i]
		t.Kind, t.Guess = kind, false
		q.answered = kind != stages.Reasoning && kind != stages.Marker
	}
	q.total += n
	q.labelled, q.checked = q.labelled+n, max(q.checked-n, 0)
}

// markGuessed marks the last n labelled tokens as guesses.
func (q *tokenQueue) markGuessed(n int) {
	for i := q.labelled - n; i < q.labelled; i++ {
		q.tokens[i].Guess = true
	}
	q.guessed = true
}

// release returns the labelled tokens, and copies what the others borrow.
func (q *tokenQueue) release() []stages.Token {
	for i := max(q.labelled, q.owned); i < len(q.tokens); i++ {
		t := &q.tokens[i]
		t.Text, t.Logprob = q.keep(t.Text), q.keep(t.Logprob)
	}
	return q.tokens[:q.labelled:q.labelled]
}

func (q *tokenQueue) keep(b []byte) []byte {
	if b == nil {
		return nil
	}
	q.arena = append(q.arena, b...)
	return q.arena[len(q.arena)-len(b):]
}
