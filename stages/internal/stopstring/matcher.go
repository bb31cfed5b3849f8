package stopstring

// A matcher finds the first of several strings in a text that comes in pieces, in
// time linear in the text. It is an Aho-Corasick automaton over a trie of the
// strings, and the caller holds the state.
type matcher struct{ nodes []node }

// A state stands for the longest end of the text so far that begins a stop string.
type state int32

const root state = 0

type node struct {
	prefix         []byte // of a stop string
	child, sibling state  // root for none
	fallback       state  // the longest proper suffix of prefix that has a node
	matched        int32  // the size of the longest stop string that ends prefix
}

func newMatcher(stops []string) *matcher {
	m := &matcher{nodes: make([]node, 1)}
	for _, stop := range stops {
		m.insert([]byte(stop))
	}
	m.link()
	return m
}

func (m *matcher) insert(stop []byte) {
	at := root
	for i, b := range stop {
		next := m.child(at, b)
		if next == root {
			next = state(len(m.nodes))
			m.nodes = append(m.nodes, node{prefix: stop[: i+1 : i+1], sibling: m.nodes[at].child})
			m.nodes[at].child = next
		}
		at = next
	}
	m.nodes[at].matched = int32(len(stop))
}

// link sets the fallbacks breadth first, as each rests on those of shorter prefixes.
func (m *matcher) link() {
	for queue := []state{root}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		for at := m.nodes[parent].child; at != root; at = m.nodes[at].sibling {
			n := &m.nodes[at]
			if parent != root {
				n.fallback = m.step(m.nodes[parent].fallback, n.prefix[len(n.prefix)-1])
			}
			n.matched = max(n.matched, m.nodes[n.fallback].matched)
			queue = append(queue, at)
		}
	}
}

func (m *matcher) child(parent state, b byte) state {
	depth, at := len(m.nodes[parent].prefix), m.nodes[parent].child
	for at != root && m.nodes[at].prefix[depth] != b {
		at = m.nodes[at].sibling
	}
	return at
}

func (m *matcher) step(at state, b byte) state {
	for {
		if next := m.child(at, b); next != root || at == root {
			return next
		}
		at = m.nodes[at].fallback
	}
}

// scan reads text until a stop string ends. It returns the state and the number
// of bytes read by then, and the size of that string, which is 0 if none ended.
func (m *matcher) scan(at state, text []byte) (_ state, read, matched int) {
	for i, b := range text {
		if at = m.step(at, b); m.nodes[at].matched > 0 {
			return at, i + 1, int(m.nodes[at].matched)
		}
	}
	return at, len(text), 0
}

// pending returns the end of the text that may yet prove to be a stop string. As
// that is a part of one, holding it back takes no buffer.
func (m *matcher) pending(at state) []byte { return m.nodes[at].prefix }
