package codec

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"thinkwire/internal/bytebuf"
	"thinkwire/sse"
)

// A Body is a request's body, known to be a JSON object.
type Body []byte

// CheckBody refuses what the proxy and the backend could read differently.
func CheckBody(raw []byte, nesting int) (Body, error) {
	raw = bytes.TrimSpace(bytes.TrimPrefix(raw, []byte("\uFEFF")))
	switch err := sse.Check(raw, nesting); {
	case errors.Is(err, sse.ErrTooDeep):
		return nil, fmt.Errorf("the request body is nested deeper than limits.nesting (%d)", nesting)
	case err != nil:
		return nil, errors.New("the request body is not valid JSON")
	case raw[0] != '{':
		return nil, errors.New("the request body must be a JSON object")
	case !utf8.Valid(raw):
		return nil, errors.New("the request body is not valid UTF-8")
	}
	return raw, nil
}

// Read locates the top-level members with those keys.
func (b Body) Read(keys ...string) Object {
	return readObject(gjson.Parse(bytebuf.View(b)), "", new(error), keys)
}

// Set returns the body with a JSON value at an sjson path, which must not come
// from a client.
func (b Body) Set(path, raw string) Body {
	edited, _ := sjson.SetRawBytes(b, path, []byte(raw)) // fails only on a bad path
	return edited
}

// Delete returns the body without the value at a path.
func (b Body) Delete(path string) Body {
	edited, _ := sjson.DeleteBytes(b, path) // fails only on a bad path
	return edited
}

// Prune is [Body.Delete], but also deletes a top-level object that it leaves empty.
func (b Body) Prune(path string) Body {
	if !gjson.Get(bytebuf.View(b), path).Exists() {
		return b
	}
	b = b.Delete(path)
	if parent, _, nested := strings.Cut(path, "."); nested && len(gjson.Get(bytebuf.View(b), parent).Map()) == 0 {
		return b.Delete(parent)
	}
	return b
}

// An Object holds the members of a JSON object that the proxy relies on. Its
// getters check each value's type, take null for absent, and keep the first
// error for [Object.Err]. Strings borrow from the body.
type Object struct {
	path   string
	keys   []string
	values []string // raw, as a Result is five times the size
	others []string // the first few keys that were not asked for
	err    *error
}

func readObject(object gjson.Result, path string, err *error, keys []string) Object {
	const maxOthers = 64
	o := Object{path: path, keys: keys, values: make([]string, len(keys)), err: err}
	if !object.IsObject() {
		return o
	}
	for key, value := range object.All() {
		switch i := slices.IndexFunc(keys, func(k string) bool { return strings.EqualFold(k, key.Str) }); {
		case i < 0:
			if path == "" && len(o.others) < maxOthers {
				o.others = append(o.others, key.Str)
			}
		case keys[i] != key.Str: // servers written in Go ignore case
			o.Fail(keys[i], "must be written in lower case")
		case o.values[i] != "": // gjson would read the first, and Python the last
			o.Fail(keys[i], "appears more than once")
		default:
			o.values[i] = value.Raw
		}
	}
	return o
}

// Others returns the keys of the body's members that were not located.
func (o Object) Others() []string { return o.others }

// Keys returns those of all its members.
func (o Object) Keys() []string {
	keys := append(make([]string, 0, len(o.others)+8), o.others...)
	for i, key := range o.keys {
		if o.values[i] != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

// Err returns the first error of this object or of any read from it.
func (o Object) Err() error { return *o.err }

// Fail records an error about a member.
func (o Object) Fail(key, problem string) {
	if *o.err == nil {
		*o.err = fmt.Errorf("%s%s %s", o.path, key, problem)
	}
}

// Get returns a member as it is. key must be one of those that were located.
func (o Object) Get(key string) gjson.Result { return gjson.Parse(o.raw(key)) }

func (o Object) raw(key string) string { return o.values[slices.Index(o.keys, key)] }

// Has reports whether a member is present and not null.
func (o Object) Has(key string) bool { return o.raw(key) != "" && o.raw(key) != "null" }

// Object locates those keys in a member.
func (o Object) Object(key string, keys ...string) Object {
	if o.Has(key) && !o.Get(key).IsObject() {
		o.Fail(key, "must be an object")
	}
	return o.Within(key, o.Get(key), keys...)
}

// Within locates those keys in value, which lies somewhere in the member key.
func (o Object) Within(key string, value gjson.Result, keys ...string) Object {
	return readObject(value, o.path+key+".", o.err, keys)
}

// Bool returns a member, or fallback if it is absent.
func (o Object) Bool(key string, fallback bool) bool {
	if !o.Has(key) {
		return fallback
	}
	if !o.Get(key).IsBool() {
		o.Fail(key, "must be true or false")
	}
	return o.Get(key).Type == gjson.True
}

// Int returns a member, or fallback if it is absent. A number in quotes is read
// too, as the Python servers read it.
func (o Object) Int(key string, fallback int) int {
	if !o.Has(key) {
		return fallback
	}
	n, err := strconv.ParseFloat(o.Get(key).String(), 64)
	if err != nil || n != math.Trunc(n) {
		o.Fail(key, "must be a whole number")
		return fallback
	}
	return int(max(min(n, math.MaxInt32), math.MinInt32))
}

// String returns a member, or "" if it is absent.
func (o Object) String(key string) string {
	if o.Has(key) && o.Get(key).Type != gjson.String {
		o.Fail(key, "must be a string")
	}
	return o.Get(key).Str
}
