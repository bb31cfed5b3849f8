package upstream

import (
	"errors"
	"strings"

	"github.com/valyala/fasthttp"
)

var errBadChunk = errors.New("the backend's reply is not in valid chunks")

// A framing finds a body among the bytes on the wire, wherever they are cut (RFC
// 9112, sections 6.3 and 7.1). It works in place, which saves each stream the
// buffer and the copy that a library's reader needs.
type framing struct {
	at      position
	left    int  // bytes of the body or of the chunk
	overran bool // bytes followed the body's end
}

type position uint8

const (
	ended position = iota
	inSizedBody
	inUnsizedBody // which ends with the connection

	beforeSize
	inSize
	afterSize // in an extension, or the line's ending
	inChunk
	afterChunk
	beforeTrailer
	inTrailer
)

func framingOf(header *fasthttp.ResponseHeader, head bool) framing {
	status, length := header.StatusCode(), header.ContentLength()
	switch {
	case head, length == 0, status < fasthttp.StatusOK, status == fasthttp.StatusNoContent, status == fasthttp.StatusNotModified:
		return framing{at: ended}
	case length > 0:
		return framing{at: inSizedBody, left: length}
	case length == -1:
		return framing{at: beforeSize}
	}
	return framing{at: inUnsizedBody}
}

// strip moves the body's bytes to the front of wire, and returns their number.
func (f *framing) strip(wire []byte) (n int, err error) {
	for rest := wire; len(rest) > 0 && err == nil; {
		switch f.at {
		case ended:
			f.overran = true
			return n, nil
		case inUnsizedBody:
			return len(wire), nil
		case inSizedBody, inChunk:
			size := copy(wire[n:], rest[:min(f.left, len(rest))])
			n, rest = n+size, rest[size:]
			f.consume(size)
		default:
			err, rest = f.step(rest[0]), rest[1:]
		}
	}
	return n, err
}

func (f *framing) consume(size int) {
	f.left -= size
	switch {
	case f.left > 0:
	case f.at == inChunk:
		f.at = afterChunk
	default:
		f.at = ended
	}
}

// step reads a byte that lies between chunks. A line ends at its LF.
func (f *framing) step(c byte) error {
	const maxChunk = 1<<31 - 1
	switch digit := hexDigit(c); {
	case f.at <= inSize && digit >= 0 && f.left <= maxChunk>>4:
		f.at, f.left = inSize, f.left<<4|digit
	case f.at == beforeSize, f.at == inSize && strings.IndexByte("\r\n; \t", c) < 0:
		return errBadChunk
	case c == '\n':
		f.endLine()
	case f.at == inSize:
		f.at = afterSize
	case c == '\r':
	case f.at == afterChunk:
		return errBadChunk
	case f.at == beforeTrailer:
		f.at = inTrailer
	}
	return nil
}

func (f *framing) endLine() {
	switch {
	case f.at == afterChunk:
		f.at = beforeSize
	case f.at == beforeTrailer:
		f.at = ended
	case f.left > 0:
		f.at = inChunk
	default:
		f.at = beforeTrailer
	}
}

func hexDigit(c byte) int {
	switch lower := c | 0x20; {
	case '0' <= c && c <= '9':
		return int(c - '0')
	case 'a' <= lower && lower <= 'f':
		return int(lower-'a') + 10
	}
	return -1
}
