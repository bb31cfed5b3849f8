package config

import (
	"cmp"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"thinkwire/stages"
)

type modelEntry struct {
	Match  string     `yaml:"match"`
	Stages *yaml.Node `yaml:"stages"`
	Price  *yaml.Node `yaml:"price"`
}

// A setting is what one stages block says about one stage.
type setting struct {
	on        bool
	byDefault bool // the config names no stages
	options   *yaml.Node
	line      int
}

// A layer is one stages block. Later ones are laid over earlier ones, option by option.
type layer struct {
	settings map[string]setting
	scope    scope
}

// A builder makes the pipelines of one file.
type builder struct {
	*decoder
	specs  []stages.Spec
	common layer
	models map[string]layer // by pattern
}

func (b *builder) buildPipelines(c *Config, block *yaml.Node, models []modelEntry) (err error) {
	if b.common.settings, err = b.settings(block); err != nil {
		return err
	}
	if block == nil {
		for _, spec := range b.specs {
			if spec.Core {
				b.common.settings[spec.Name] = setting{on: true, byDefault: true}
			}
		}
	}
	if c.Steps, err = b.build(nil, b.common); err != nil {
		return err
	}
	c.Pipeline = pick(c.Steps, nil)
	c.Warnings, b.models = b.hidingWarnings(b.common.settings, c.Pipeline), map[string]layer{}
	for _, model := range models {
		if model.Stages == nil && model.Price != nil {
			continue // it must not keep a later entry's stages from the model
		}
		overlay := layer{scope: forModel}
		if overlay.settings, err = b.settings(model.Stages); err != nil {
			return err
		}
		steps, err := b.build(c.Steps, b.common, overlay)
		if err != nil {
			return fmt.Errorf("%w (for models that match %q)", err, model.Match)
		}
		pipeline := pick(steps, nil)
		for _, warning := range b.hidingWarnings(overlay.settings, pipeline) {
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s (for models that match %q)", warning, model.Match))
		}
		if _, shadowed := b.models[model.Match]; !shadowed {
			c.Models, b.models[model.Match] = append(c.Models, Model{model.Match, pipeline, steps}), overlay
		}
	}
	return nil
}

// settings reads a stages block.
func (b *builder) settings(block *yaml.Node) (map[string]setting, error) {
	d, specs := b.decoder, b.specs
	members, err := d.members(block, "stages")
	if err != nil {
		return nil, err
	}
	names := make([]string, len(specs))
	for i, spec := range specs {
		names[i] = spec.Name
	}
	settings := map[string]setting{}
	for _, m := range members {
		name, s := canonical(m.key.Value), setting{on: true, line: m.key.Line}
		earlier, seen := settings[name]
		switch {
		case !slices.Contains(names, name):
			return nil, d.errorAt(s.line, "unknown stage %q%s", m.key.Value, suggest(name, names))
		case seen: // under another spelling
			return nil, d.errorAt(s.line, "stages.%s is already set on line %d", name, earlier.line)
		case m.value.Kind != yaml.ScalarNode || isEmpty(m.value):
			s.options = m.value
		case m.value.Value != "":
			if err := d.decodeInto(m.value, &s.on, "stages."+name); err != nil {
				return nil, err
			}
		}
		settings[name] = s
	}
	return settings, nil
}

// build makes the steps for some layers. base holds those for all but the last. Stages that
// the last gives no options are shared with it, as one may hold a whole tokenizer.
func (b *builder) build(base stages.Pipeline, layers ...layer) (stages.Pipeline, error) {
	var steps stages.Pipeline
	top := layers[len(layers)-1]
	for _, spec := range b.specs {
		path, enabled := "stages."+spec.Name, pick(steps, nil)
		var s setting
		standby := spec.Standby
		for _, l := range layers {
			if own, named := l.settings[spec.Name]; named {
				s, standby = own, false
			}
		}
		stage := find(base, spec.Name)
		missing := slices.IndexFunc(spec.Needs, func(need string) bool { return find(enabled, need) == nil })
		switch {
		case !s.on && guards(stage):
			return nil, b.errorAt(s.line, "%s is enforced for all models, so it cannot be turned off", path)
		case !s.on && !standby, missing >= 0 && (standby || s.byDefault):
			continue
		case missing >= 0:
			need := spec.Needs[missing]
			return nil, b.errorAt(cmp.Or(top.settings[need].line, s.line), "%s needs the stage %s, which is not enabled", spec.Name, need)
		case stage == nil || !isEmpty(top.settings[spec.Name].options):
			var err error
			if stage, err = b.newStage(spec, layers); err != nil {
				return nil, err
			}
			if err := stage.Init(enabled); err != nil {
				return nil, b.explain(path, err, s.line)
			}
		case guards(stage) && !enabled.Splits():
			return nil, b.errorAt(s.line, "%s.enforce: needs reasoning_split with a format that splits, for every model", path)
		}
		steps = append(steps, stages.Step{Name: spec.Name, Stage: stage, Standby: standby, Optional: standby || s.byDefault && spec.Optional})
	}
	return steps, nil
}

func (b *builder) newStage(spec stages.Spec, layers []layer) (stages.Stage, error) {
	stage, d := spec.New(), *b.decoder
	for _, l := range layers {
		d.scope = l.scope
		if err := d.decodeInto(l.settings[spec.Name].options, stage, "stages."+spec.Name); err != nil {
			return nil, err
		}
	}
	return stage, nil
}

func guards(stage stages.Stage) bool {
	guard, ok := stage.(stages.Guard)
	return ok && guard.Guards()
}

// find returns nil if the pipeline has no stage of that name.
func find(pipeline stages.Pipeline, name string) stages.Stage {
	for _, step := range pipeline {
		if step.Name == name {
			return step.Stage
		}
	}
	return nil
}
