package toolformat

// A Piece is a part of a reply, or of a call that was read from it.
//
// A call is a CallStart, any Arguments, and then its raw bytes. These are Markup
// if the call is complete. Only under StreamArguments can they be NoCall or
// CutCall instead; the arguments so far then lack their closing brace.
type Piece struct {
	Kind PieceKind
	Text []byte
	Name string // of the tool, in a CallStart
}

// A PieceKind says what a piece is. Every byte of the input comes out in exactly
// one piece of the first four kinds, in order.
type PieceKind uint8

// The kinds of piece.
const (
	Content   PieceKind = iota // answer text
	NoCall                     // answer text that looked like a call and was none
	Markup                     // the raw bytes of calls, sections and the padding around them
	CutCall                    // the raw bytes of a call that the reply's unnatural end cut off
	CallStart                  // the arguments as JSON, or under StreamArguments their beginning
	Arguments                  // more of them
)

// output collects the pieces of one Feed or End.
type output struct {
	pieces    []Piece
	arguments []byte // backs the pieces that are not input
}

func (o *output) reset() { o.pieces, o.arguments = o.pieces[:0], o.arguments[:0] }

func (o *output) add(kind PieceKind, text []byte, name string) {
	o.pieces = append(o.pieces, Piece{Kind: kind, Text: text[:len(text):len(text)], Name: name})
}

// addCopy is add for text whose memory the next call will use.
func (o *output) addCopy(kind PieceKind, text []byte, name string) {
	from := len(o.arguments)
	o.arguments = append(o.arguments, text...)
	o.add(kind, o.arguments[from:], name)
}
