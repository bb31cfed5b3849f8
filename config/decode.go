package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// A decoder fills structs from YAML nodes. The library's own decoder would not
// expand ${NAME}, suggest a spelling or remember where each key stood.
type decoder struct {
	file     string
	lines    map[string]int // by dotted key
	scope    scope          // of the stages block that is being decoded
	discreet bool           // its errors quote no key of the file
}

// A scope is whom a stages block is for.
type scope uint8

const (
	forAll scope = iota
	forModel
	forTeam
)

// Stand-ins for a line number.
const (
	notInFile = 0  // the setting has its default
	fromFlag  = -1 // a flag gave it
)

func (d *decoder) decodeInto(n *yaml.Node, target any, path string) error {
	return d.decode(n, reflect.ValueOf(target).Elem(), path)
}

func (d *decoder) decode(n *yaml.Node, v reflect.Value, path string) error {
	n = resolve(n)
	switch {
	case v.Type() == reflect.TypeFor[*yaml.Node]():
		v.Set(reflect.ValueOf(n))
		return nil
	case v.Kind() == reflect.Pointer && isEmpty(n): // an option whose default depends on others
		v.SetZero()
		return nil
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decode(n, v.Elem(), path)
	case v.Kind() == reflect.Struct:
		return d.decodeStruct(n, v, path)
	case v.Kind() == reflect.Slice:
		return d.decodeList(n, v, path)
	}
	text, err := scalar(n)
	if err == nil {
		err = setScalar(v, text)
	}
	if err != nil {
		return d.errorAt(n.Line, "%s: %v", path, err)
	}
	return nil
}

func (d *decoder) decodeStruct(n *yaml.Node, v reflect.Value, path string) error {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(v.Type()) {
		if key := field.Tag.Get("yaml"); key != "" {
			fields[key] = field
		}
	}
	keys := slices.Sorted(maps.Keys(fields))
	members, err := d.members(n, path)
	if err != nil {
		if n.Kind != yaml.MappingNode && len(keys) > 0 {
			return fmt.Errorf("%w (its keys: %s)", err, strings.Join(keys, ", "))
		}
		return err
	}
	for _, m := range members {
		key := join(path, m.key.Value)
		field, known := fields[m.key.Value]
		switch {
		case !known && d.discreet:
			return d.errorAt(m.key.Line, "%s: has an unknown key%s", path, suggest(m.key.Value, keys))
		case !known:
			return d.errorAt(m.key.Line, "unknown key %q%s", key, suggest(m.key.Value, keys))
		case d.scope == forModel && field.Tag.Get("scope") != "":
			return d.errorAt(m.key.Line, "%s holds for all models, so it cannot be set under models", key)
		case d.scope == forTeam && field.Tag.Get("scope") == "global":
			return d.errorAt(m.key.Line, "%s holds for all callers, so it cannot be set under keys", key)
		}
		d.lines[key] = m.key.Line
		if err := d.decode(m.value, v.FieldByIndex(field.Index), key); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) decodeList(n *yaml.Node, v reflect.Value, path string) error {
	if n.Kind != yaml.SequenceNode && !isEmpty(n) {
		return d.errorAt(n.Line, "%s: needs a list", path)
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
	for i, item := range n.Content {
		key := fmt.Sprintf("%s[%d]", path, i)
		d.lines[key] = item.Line
		if err := d.decode(item, v.Index(i), key); err != nil {
			return err
		}
	}
	return nil
}

const mergeKey = "<<"

type member struct{ key, value *yaml.Node }

// members returns a mapping's members, and those that it merges in with << and
// does not set itself. within lists the mappings whose merges led to n.
func (d *decoder) members(n *yaml.Node, path string, within ...*yaml.Node) ([]member, error) {
	switch {
	case isEmpty(n):
		return nil, nil
	case n.Kind == yaml.ScalarNode && strings.Contains(n.Value, ":\u00a0"):
		return nil, d.errorAt(n.Line, "%s: has a no-break space after a key, where YAML needs a plain one", cmp.Or(path, "the file"))
	case n.Kind != yaml.MappingNode:
		return nil, d.errorAt(n.Line, "%s: needs keys and values, such as `key: value`", cmp.Or(path, "the file"))
	case slices.Contains(within, n):
		return nil, d.errorAt(n.Line, "%s: merges itself", join(path, mergeKey))
	}
	var all []member
	index := func(key string) int {
		return slices.IndexFunc(all, func(m member) bool { return m.key.Value == key })
	}
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0]
		if i := index(key.Value); i >= 0 && d.discreet {
			return nil, d.errorAt(key.Line, "%s: repeats the key of line %d", path, all[i].key.Line)
		} else if i >= 0 {
			return nil, d.errorAt(key.Line, "%s is already set on line %d", join(path, key.Value), all[i].key.Line)
		}
		all = append(all, member{key, resolve(pair[1])})
	}

	merge := index(mergeKey)
	if merge < 0 {
		return all, nil
	}
	sources := []*yaml.Node{all[merge].value}
	if sources[0].Kind == yaml.SequenceNode {
		sources = sources[0].Content
	}
	all = slices.Delete(all, merge, merge+1)
	for _, source := range sources {
		merged, err := d.members(resolve(source), path, append(within, n)...)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(merged, func(m member) bool { return index(m.key.Value) >= 0 })...)
	}
	return all, nil
}

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

// scalar returns a node's text, with each ${NAME} read from the environment.
func scalar(n *yaml.Node) (text string, err error) {
	if n.Kind != yaml.ScalarNode {
		return "", errors.New("needs a single value; quote it if it begins with [ or {")
	}
	if isEmpty(n) {
		return "", nil
	}
	text = variable.ReplaceAllStringFunc(n.Value, func(reference string) string {
		name := reference[2 : len(reference)-1]
		value, set := os.LookupEnv(name)
		if !set {
			err = fmt.Errorf("the environment variable %s is not set", name)
		}
		return value
	})
	return text, err
}

func setScalar(v reflect.Value, text string) (err error) {
	word := strings.TrimSpace(text)
	switch target := v.Addr().Interface().(type) {
	case *string:
		*target = text
	case *bool:
		*target, err = parseBool(word)
	case *Size:
		*target, err = parseSize(word)
	case *Memory:
		*target, err = parseMemory(word)
	case *time.Duration:
		*target, err = time.ParseDuration(strings.ReplaceAll(word, " ", ""))
		if err != nil || *target < 0 {
			err = fmt.Errorf("%q is not a duration with a unit, such as 30s or 5m", text)
		}
	case *int:
		*target, err = strconv.Atoi(strings.ReplaceAll(word, "_", ""))
		if err != nil || *target < 0 {
			err = fmt.Errorf("%q is not a whole number of 0 or more", text)
		}
	default:
		err = fmt.Errorf("options of type %s are not supported", v.Type())
	}
	return err
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

func resolve(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isEmpty(n *yaml.Node) bool { return n == nil || n.ShortTag() == "!!null" }

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }
