package api

import (
	"fmt"
	"iter"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/sse"
)

// An Object holds the members of a JSON object that the proxy relies on. Its
// getters check each value's type, take null for absent, and keep the first
// error for [Object.Err]. Strings borrow from the body.
type Object struct{ *members } // one word, as copies of the rest would double a request's stack

type members struct {
	path   string
	keys   []string
	values []string // raw, as a Result is five times the size
	others []string // the first few keys that were not asked for
	err    *error
}

func readObject(object, path string, err *error, keys []string) Object {
	const maxOthers = 64
	o := Object{&members{path: path, keys: keys, values: make([]string, len(keys)), err: err}}
	for key, raw := range sse.Members(object) {
		i := slices.Index(keys, key)
		if i < 0 {
			i = slices.IndexFunc(keys, func(k string) bool { return strings.EqualFold(k, key) })
		}
		switch {
		case i < 0:
			if path == "" && len(o.others) < maxOthers {
				o.others = append(o.others, key)
			}
		case keys[i] != key: // servers written in Go ignore case
			o.Fail(keys[i], "must be written in lower case")
		case o.values[i] != "": // gjson would read the first, and Python the last
			o.Fail(keys[i], "appears more than once")
		default:
			o.values[i] = raw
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

// Size returns the bytes of the members that were located.
func (o Object) Size() (size int) {
	for _, raw := range o.values {
		size += len(raw)
	}
	return size
}

// Err returns the first error of this object or of any read from it.
func (o Object) Err() error { return *o.err }

// Fail records an error about a member.
func (o Object) Fail(key, problem string) {
	if *o.err == nil {
		*o.err = &Failure{Status: http.StatusBadRequest, Message: o.path + key + " " + problem, Param: o.path + key}
	}
}

// Get returns a member as it is. key must be one of those that were located.
func (o Object) Get(key string) gjson.Result { return gjson.Parse(o.Raw(key)) }

// Raw returns a member's JSON, which is empty if it is absent.
func (o Object) Raw(key string) string { return o.values[slices.Index(o.keys, key)] }

// Has reports whether a member is present and not null.
func (o Object) Has(key string) bool { return o.Raw(key) != "" && o.Raw(key) != "null" }

// IsList reports whether a member is a list.
func (o Object) IsList(key string) bool { return strings.HasPrefix(o.Raw(key), "[") }

// Object locates those keys in a member.
func (o Object) Object(key string, keys ...string) Object {
	if o.Has(key) && !o.Get(key).IsObject() {
		o.Fail(key, "must be an object")
	}
	return o.Within(key, o.Raw(key), keys...)
}

// Within locates those keys in a raw value, which lies somewhere in the member key.
func (o Object) Within(key, value string, keys ...string) Object {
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
func (o Object) String(key string) string { return sse.Unquote(o.quoted(key)) }

// Text is [Object.String] for a member that is only passed on.
func (o Object) Text(key string) Text { return Text(sse.Escaped(o.quoted(key))) }

func (o Object) quoted(key string) string {
	raw := o.Raw(key)
	if raw != "" && raw != "null" && raw[0] != '"' {
		o.Fail(key, "must be a string")
	}
	return raw
}

// Items yields the objects in a member that is a list, with those keys located. It
// stops at the first error.
func (o Object) Items(key string, keys ...string) iter.Seq[Object] {
	return func(yield func(Object) bool) {
		if !o.Has(key) {
			return
		}
		if !o.IsList(key) {
			o.Fail(key, "must be a list")
		}
		i := 0
		for item := range sse.Elements(o.Raw(key)) {
			name := key + "[" + strconv.Itoa(i) + "]"
			if i++; item[0] != '{' {
				o.Fail(name, "must be an object")
			}
			if o.Err() != nil || !yield(o.Within(name, item, keys...)) {
				return
			}
		}
	}
}

// Need returns a string that must be there.
func (o Object) Need(key string) string {
	o.require(key)
	return o.String(key)
}

// NeedText is [Object.Need] for a member that is only passed on.
func (o Object) NeedText(key string) Text {
	o.require(key)
	return o.Text(key)
}

func (o Object) require(key string) {
	if !o.Has(key) {
		o.Fail(key, "is required")
	}
}

// Unsupported records that a member's value has no counterpart in a chat request.
func (o Object) Unsupported(key string) {
	o.Fail(key, fmt.Sprintf("%.64q cannot be carried to the backend's chat route", o.Get(key).String()))
}
