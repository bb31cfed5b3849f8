package config

import (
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
	file    string
	lines   map[string]int // by dotted key
	overlay bool           // decoding under models
}

// fromFlag stands for the line of a setting that a flag gave.
const fromFlag = -1

func (d *decoder) decodeInto(n *yaml.Node, target any, path string) error {
	return d.decode(n, reflect.ValueOf(target).Elem(), path)
}

func (d *decoder) decode(n *yaml.Node, v reflect.Value, path string) error {
	n = resolve(n)
	switch {
	case v.Type() == reflect.TypeFor[*yaml.Node]():
		v.Set(reflect.ValueOf(n))
		return nil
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
	members, err := d.members(n, path)
	if err != nil && n.Kind != yaml.MappingNode && len(fields) > 0 {
		return fmt.Errorf("%w (its keys: %s)", err, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
	} else if err != nil {
		return err
	}
	for _, m := range members {
		key := join(path, m.key.Value)
		field, known := fields[m.key.Value]
		switch {
		case !known:
			return d.errorAt(m.key.Line, "unknown key %q%s", key, suggest(m.key.Value, slices.Sorted(maps.Keys(fields))))
		case d.overlay && field.Tag.Get("scope") == "global":
			return d.errorAt(m.key.Line, "%s holds for all models, so it cannot be set under models", key)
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

type member struct{ key, value *yaml.Node }

// members returns a mapping's members, after those that it merges in with <<.
func (d *decoder) members(n *yaml.Node, path string) ([]member, error) {
	if isEmpty(n) {
		return nil, nil
	}
	if n.Kind != yaml.MappingNode {
		return nil, d.errorAt(n.Line, "%s", strings.TrimPrefix(path+": needs keys and values, such as `key: value`", ": "))
	}
	var merged, own []member
	for pair := range slices.Chunk(n.Content, 2) {
		m := member{pair[0], resolve(pair[1])}
		if i := slices.IndexFunc(own, func(o member) bool { return o.key.Value == m.key.Value }); i >= 0 {
			return nil, d.errorAt(m.key.Line, "%s is already set on line %d", join(path, m.key.Value), own[i].key.Line)
		}
		if m.key.Value != "<<" || m.value.Kind != yaml.MappingNode {
			own = append(own, m)
			continue
		}
		for inner := range slices.Chunk(m.value.Content, 2) {
			merged = append(merged, member{inner[0], resolve(inner[1])})
		}
	}
	return append(merged, own...), nil
}

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

// scalar returns a node's text, with each ${NAME} read from the environment.
func scalar(n *yaml.Node) (text string, err error) {
	if n.Kind != yaml.ScalarNode {
		return "", fmt.Errorf("needs a single value; quote it if it begins with [ or {")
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
	case *time.Duration:
		if *target, err = time.ParseDuration(strings.ReplaceAll(word, " ", "")); err != nil || *target < 0 {
			err = fmt.Errorf("%q is not a duration with a unit, such as 30s or 5m", text)
		}
	case *int:
		if *target, err = strconv.Atoi(strings.ReplaceAll(word, "_", "")); err != nil || *target < 0 {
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
