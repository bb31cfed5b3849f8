package toolformat

import (
	"bytes"
	"html"
	"regexp"
)

const cdataOpen, cdataClose = "<![CDATA[", "]]>"

// entity leaves out what HTML alone would decode, such as the "&copy" of a URL's query.
var entity = regexp.MustCompile(`&(?:lt|gt|amp|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);`)

// isInCDATA reports whether value opens a CDATA section and does not end by closing one.
func isInCDATA(value []byte) bool {
	start := cursor{text: value}
	start.skipPadding()
	return start.expect(cdataOpen) == matched && !bytes.HasSuffix(bytes.TrimRight(value, whitespace), []byte(cdataClose))
}

func decodeXML(value []byte) []byte {
	if inner, ok := bytes.CutPrefix(bytes.Trim(value, whitespace), []byte(cdataOpen)); ok {
		return bytes.TrimSuffix(inner, []byte(cdataClose))
	}
	return decodeEntities(value)
}

func decodeEntities(text []byte) []byte {
	if bytes.IndexByte(text, '&') < 0 {
		return text
	}
	return entity.ReplaceAllFunc(text, func(e []byte) []byte { return []byte(html.UnescapeString(string(e))) })
}
