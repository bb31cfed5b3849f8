package upstream

// A prelude is the start of a body for as long as that only keeps the line alive:
// white space, and the comments of an event stream.
type prelude struct {
	hasComments bool
	inComment   bool
	over        bool
}

// scan reads the body's next piece.
func (p *prelude) scan(piece []byte) {
	for i := 0; i < len(piece) && !p.over; i++ {
		switch c := piece[i]; {
		case c == '\n', c == '\r':
			p.inComment = false
		case c == ':' && p.hasComments:
			p.inComment = true
		case c != ' ' && c != '\t' && !p.inComment:
			p.over = true
		}
	}
}
