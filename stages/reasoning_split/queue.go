package reasoningsplit

import "thinkwire/stages"

// A queue holds a choice's tokens until their kind is known.
type queue struct {
	tokens  []stages.Token
	settled int // tokens[:settled] leave with this chunk
	owned   int // tokens[:owned] borrow nothing from a chunk
	total   int // settled in all
	checked int // of the waiting tokens, those known to be no marker
	arena   []byte
	guessed bool // a token was ever settled by a guess

	answered bool // the last token to be settled was answer or a call
}

// recycle forgets the tokens that left with the last chunk.
func (q *queue) recycle() {
	const kept = 64 // room for more is not held on to
	if cap(q.tokens) > kept && q.settled == len(q.tokens) {
		q.tokens, q.settled = nil, 0
	}
	q.tokens = q.tokens[:copy(q.tokens, q.tokens[q.settled:])]
	q.settled, q.owned = 0, len(q.tokens)
	if len(q.tokens) == 0 {
		q.arena = q.arena[:0]
	}
}

func (q *queue) push(tokens ...stages.Token) { q.tokens = append(q.tokens, tokens...) }

func (q *queue) waiting() []stages.Token { return q.tokens[q.settled:] }

// settle labels the next n tokens.
func (q *queue) settle(n int, kind stages.Kind) {
	for i := range q.waiting()[:n] {
		t := &q.tokens[q.settled+i]
		t.Kind, t.Guess = kind, false
		q.answered = kind != stages.Reasoning && kind != stages.Marker
	}
	q.total += n
	q.settled, q.checked = q.settled+n, max(q.checked-n, 0)
}

// doubt marks the last n settled tokens as guesses.
func (q *queue) doubt(n int) {
	for i := q.settled - n; i < q.settled; i++ {
		q.tokens[i].Guess = true
	}
	q.guessed = true
}

// release returns the settled tokens, and copies what the others borrow.
func (q *queue) release() []stages.Token {
	for i := max(q.settled, q.owned); i < len(q.tokens); i++ {
		t := &q.tokens[i]
		t.Text, t.Logprob = q.keep(t.Text), q.keep(t.Logprob)
	}
	return q.tokens[:q.settled:q.settled]
}

func (q *queue) keep(b []byte) []byte {
	if b == nil {
		return nil
	}
	q.arena = append(q.arena, b...)
	return q.arena[len(q.arena)-len(b):]
}
