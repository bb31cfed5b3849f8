package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"thinkwire/stages"
)

// Flags are the settings from the command line, which override the file's.
type Flags struct {
	Upstream string // for upstream.url, unless empty
	Listen   string // for listen, unless empty
}

// Parse validates content, which may be empty, and loads the files that it names.
// Errors call it by name. specs lists the stages in the order in which they run.
func Parse(name string, content []byte, flags Flags, specs []stages.Spec) (*Config, error) {
	d := &decoder{file: name, lines: map[string]int{}}
	root, err := d.document(content)
	if err != nil {
		return nil, err
	}
	file := struct {
		*Config
		Stages  *yaml.Node   `yaml:"stages"`
		Models  []modelEntry `yaml:"models"`
		Entries *yaml.Node   `yaml:"keys"`
	}{Config: defaults()}
	if err := d.decodeInto(root, &file, ""); err != nil {
		return nil, err
	}

	c := file.Config
	d.override(&c.Upstream.URL, "upstream.url", flags.Upstream)
	d.override(&c.Listen, "listen", flags.Listen)
	c.Upstream.APIKey = cmp.Or(c.Upstream.APIKey, os.Getenv("THINKWIRE_UPSTREAM_API_KEY"))
	if _, err := d.prices(file.Models); err != nil { // only a bill uses them
		return nil, err
	}
	b := &builder{decoder: d, specs: specs}
	if err := b.buildPipelines(c, file.Stages, file.Models); err != nil {
		return nil, err
	}
	if err := validate(c); err != nil {
		return nil, d.explain("", err, notInFile)
	}
	entries, err := d.keyEntries(file.Entries)
	if err == nil {
		err = b.buildTeams(c, entries)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (d *decoder) override(setting *string, key, flag string) {
	if flag != "" {
		*setting = flag
		d.lines[key] = fromFlag
	}
}

// document returns the file's one document, or nil if it has none.
func (d *decoder) document(content []byte) (*yaml.Node, error) {
	loader, err := yaml.NewLoader(bytes.NewReader(content))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.file, err)
	}
	var root *yaml.Node
	for {
		var document yaml.Node
		err := loader.Load(&document)
		switch syntax, invalid := errors.AsType[*yaml.LoadError](err); {
		case errors.Is(err, io.EOF):
			return root, nil
		case invalid && strings.Contains(syntax.Message, "unknown anchor"): // whose name may be a key's text
			return nil, d.errorAt(syntax.Mark.Line, "not valid YAML: an unknown anchor; a value that begins with * needs quotes")
		case invalid:
			return nil, d.errorAt(syntax.Mark.Line, "not valid YAML: %s%s", syntax.Message, likelyCause(content))
		case err != nil:
			return nil, fmt.Errorf("%s: %w", d.file, err)
		case isEmpty(document.Content[0]):
			continue
		case root != nil:
			return nil, d.errorAt(document.Content[0].Line, "a second YAML document begins here; the file can have only one")
		}
		root = document.Content[0]
	}
}

var unquotedVariable = regexp.MustCompile(`(^|\s)[{[](.*[\s,])?\$\{`)

// likelyCause points at common slips that YAML's own errors do not name.
func likelyCause(content []byte) string {
	for i, line := range strings.Split(string(content), "\n") {
		line, _, _ = strings.Cut(line, "#")
		switch {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return fmt.Sprintf("; line %d is indented with a tab, where YAML needs spaces", i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf("; line %d has a no-break space, where YAML needs a plain one", i+1)
		case strings.Contains(line, "match: *"):
			return fmt.Sprintf("; the pattern on line %d needs quotes", i+1)
		case unquotedVariable.MatchString(line):
			return fmt.Sprintf("; the variable on line %d needs quotes, as it stands within { } or [ ]", i+1)
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf("; line %d is a Markdown fence", i+1)
		}
	}
	return ""
}
