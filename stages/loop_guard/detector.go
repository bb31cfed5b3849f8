package loopguard

import "slices"

const (
	// window is how many words are remembered, which bounds a loop's period.
	window = 1 << 12
	// maxEchoes is how many periods are followed at once.
	maxEchoes = 8
	// slip is by how many words a period may change where a phrase was swapped for another.
	slip = 3
	// fillerPatience is how many times longer a grid of one number, or of pictographs, may go on.
	fillerPatience = 10
)

// An echo earns one credit for each word of prose that repeats, and pays for each word
// that differs. So prose may vary a little, while the rest has to repeat exactly.
// README.md has the measurement that these values come from.
const (
	firstCredit = 4
	maxCredit   = 12

	costOfWord     = 4
	costOfNextWord = 2             // right after another that differs
	costOfCounter  = 4             // a number that went up by one
	costOfStep     = 8             // one that moved as it did the time before
	costOfNumber   = maxCredit + 1 // any other is new work
)

// phraseLengths are the numbers of words whose return suggests a period. The long
// one is for text of few different words, where every short phrase has just been said.
var phraseLengths = [...]int{4, 32}

// A detector finds the point at which a thought has gone round in circles for too long.
// Its memory is fixed, and its work for each byte is bounded.
type detector struct {
	patience int // tokens

	read   int // bytes of the thought
	word   word
	spaced bool // a lone space came before word
	found  bool

	count   int    // of words so far
	tokens  uint16 // so far; only differences matter
	history [window]entry
	phrases [len(phraseLengths)]phraseIndex
	echoes  []echo

	// A grid's cells are numbers or pictographs. filler is the latest number but 0. lastContent
	// is the count at the latest word that was not that, 0, a pictograph or a separator.
	filler                uint32
	lastCell, lastContent int
}

type entry struct {
	value  uint32
	tokens uint16 // up to and including the word
	class  class
}

type phraseIndex struct {
	hash   uint64         // of the latest phrase
	latest [window]uint16 // by hash, the count at which it was last seen
}

// An echo is a stretch of text that repeats what came a fixed number of words earlier.
type echo struct {
	distance int
	credit   int     // it ends below 0
	progress float64 // it is a loop at 1
	differs  bool    // in its latest word
}

// loops reads what is new in thought, and reports whether that has become a loop.
func (d *detector) loops(thought []byte) bool {
	for ; d.read < len(thought) && !d.found; d.read++ {
		b := thought[d.read]
		if !d.word.takes(b) {
			tokens := d.word.tokens(b)
			if tokens > 0 {
				d.add(tokens, d.word.isProse(d.back(0).class, d.spaced, b))
			}
			d.word, d.spaced = word{}, tokens == 0
		}
		d.word.add(b)
	}
	return d.found
}

// back returns the word that came n before the latest.
func (d *detector) back(n int) *entry { return &d.history[(d.count-n)&(window-1)] }

func (d *detector) add(tokens int, isProse bool) {
	d.count++
	d.tokens += uint16(tokens)
	*d.back(0) = entry{d.word.value, d.tokens, d.word.class}
	d.noteFiller()

	for i := range d.echoes {
		e := &d.echoes[i]
		d.compare(e, isProse)
		e.progress += float64(tokens) / d.allowance(e.distance)
		d.found = d.found || e.progress >= 1 && e.credit >= 0
	}
	d.echoes = slices.DeleteFunc(d.echoes, func(e echo) bool { return e.credit < 0 })

	for i, length := range phraseLengths {
		d.follow(d.phrases[i].add(d.word.value, length, d.count), length)
	}
}

func (d *detector) noteFiller() {
	switch w := &d.word; {
	case w.class == digits && w.length < longest[digits]:
		if d.lastCell = d.count; w.value != 0 && w.value != d.filler {
			d.filler, d.lastContent = w.value, d.count
		}
	case w.isPictograph():
		d.lastCell = d.count
	case w.class == symbols, w.class == spaces, w.first == 'x' && w.length == 1: // as in 0x00
	default:
		d.lastContent = d.count
	}
}

// compare settles e's credit for the latest word.
func (d *detector) compare(e *echo, isProse bool) {
	is, was, differed := d.back(0), d.back(e.distance), e.differs
	e.differs = false
	switch areNumbers := is.class == digits && was.class == digits; {
	case is.class == was.class && is.value == was.value:
		if isProse {
			e.credit = min(e.credit+1, maxCredit)
		}
	case areNumbers && is.value == was.value+1:
		e.credit -= costOfCounter
	case areNumbers && is.value-was.value == was.value-d.back(2*e.distance).value:
		e.credit -= costOfStep
	case areNumbers:
		e.credit -= costOfNumber
	case differed:
		e.credit, e.differs = e.credit-costOfNextWord, true
	default:
		e.credit, e.differs = e.credit-costOfWord, true
	}
}

// allowance returns for how many tokens an echo may go on. With the passage that it
// repeats, that makes the patience or three copies, whichever is longer.
func (d *detector) allowance(distance int) float64 {
	period := int(d.tokens - d.back(distance).tokens)
	tokens := max(d.patience-period, 2*period)
	if d.count-d.lastCell < distance && d.count-d.lastContent >= distance {
		tokens *= fillerPatience
	}
	return float64(tokens)
}

// add returns how many words ago the phrase that ends with this one may have been said.
func (p *phraseIndex) add(word uint32, length, count int) (distance int) {
	const odd = 0x9e3779b97f4a7c15
	p.hash = p.hash<<(64/length) + uint64(word+1)*odd // older words are shifted out
	latest := &p.latest[(p.hash^p.hash>>29)*odd>>52]
	distance, *latest = int(uint16(count)-*latest), uint16(count)
	return distance
}

// follow starts an echo, if the latest words were really said that long ago.
func (d *detector) follow(distance, length int) {
	if distance == 0 || distance+length > min(d.count, window-1) || slices.ContainsFunc(d.echoes, func(e echo) bool { return e.distance == distance }) {
		return
	}
	for i := range length {
		if d.back(i).value != d.back(i+distance).value {
			return
		}
	}
	weakest := 0
	for i := range d.echoes {
		e := &d.echoes[i]
		if e.differs && max(e.distance-distance, distance-e.distance) <= slip {
			e.distance, e.differs = distance, false
			return
		}
		if e.progress < d.echoes[weakest].progress {
			weakest = i
		}
	}
	fresh := echo{distance: distance, credit: firstCredit, progress: float64(d.tokens-d.back(length).tokens) / d.allowance(distance)}
	if len(d.echoes) < maxEchoes {
		d.echoes = append(d.echoes, fresh)
	} else {
		d.echoes[weakest] = fresh
	}
}
