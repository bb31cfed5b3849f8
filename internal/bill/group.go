package bill

import (
	"fmt"
	"strings"
	"time"
)

// A grouping is one column of names. It appends a request's name to dst.
type grouping func(dst []byte, r *request) []byte

func parseGrouping(name string) (grouping, error) {
	switch name {
	case "team":
		return func(dst []byte, r *request) []byte { return append(dst, r.team...) }, nil
	case "key":
		return func(dst []byte, r *request) []byte { return append(dst, r.key...) }, nil
	case "model":
		return func(dst []byte, r *request) []byte { return append(dst, r.model...) }, nil
	case "day":
		return func(dst []byte, r *request) []byte { return r.time.AppendFormat(dst, time.DateOnly) }, nil
	}
	header, ok := strings.CutPrefix(name, "header:")
	if !ok || header == "" {
		return nil, fmt.Errorf("cannot group by %q; the options are team, key, model, day and header:NAME", name)
	}
	return func(dst []byte, r *request) []byte {
		for member := range r.headers.Items() {
			if strings.EqualFold(member.Key(), header) {
				return append(dst, member.Text()...)
			}
		}
		return dst
	}, nil
}
