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

func (d *decoder) buildPipelines(c *Config, specs []stages.Spec, block *yaml.Node, models []modelEntry) error {
	common, err := d.settings(specs, block)
	if err != nil {
		return err
	}
	if block == nil {
		for _, spec := range specs {
			if spec.Core {
				common[spec.Name] = setting{on: true, byDefault: true}
			}
		}
	}
	if c.Steps, err = d.build(specs, common, nil, nil); err != nil {
		return err
	}
	c.Pipeline = pick(c.Steps, nil)
	c.Warnings = d.hidingWarnings(common, c.Pipeline)
	for _, model := range models {
		if model.Stages == nil && model.Price != nil {
			continue // it must not keep a later entry's stages from the model
		}
		overlay, err := d.settings(specs, model.Stages)
		if err != nil {
			return err
		}
		steps, err := d.build(specs, common, overlay, c.Steps)
		if err != nil {
			return fmt.Errorf("%w (for models that match %q)", err, model.Match)
		}
		pipeline := pick(steps, nil)
		for _, warning := range d.hidingWarnings(overlay, pipeline) {
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s (for models that match %q)", warning, model.Match))
		}
		c.Models = append(c.Models, Model{model.Match, pipeline, steps})
	}
	return nil
}

// settings reads a stages block.
func (d *decoder) settings(specs []stages.Spec, block *yaml.Node) (map[string]setting, error) {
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

// build makes the steps for common with overlay laid over it. Stages that the
// overlay gives no options are shared with base, as one may hold a whole tokenizer.
func (d *decoder) build(specs []stages.Spec, common, overlay map[string]setting, base stages.Pipeline) (stages.Pipeline, error) {
	var steps stages.Pipeline
	for _, spec := range specs {
		path, enabled := "stages."+spec.Name, pick(steps, nil)
		under, named := common[spec.Name]
		over, overlaid := overlay[spec.Name]
		if !overlaid {
			over = setting{on: under.on, byDefault: under.byDefault, line: under.line}
		}
		stage, standby := find(base, spec.Name), spec.Standby && !named && !overlaid
		missing := slices.IndexFunc(spec.Needs, func(need string) bool { return find(enabled, need) == nil })
		switch {
		case !over.on && guards(stage):
			return nil, d.errorAt(over.line, "%s is enforced for all models, so it cannot be turned off", path)
		case !over.on && !standby, missing >= 0 && (standby || over.byDefault):
			continue
		case missing >= 0:
			need := spec.Needs[missing]
			return nil, d.errorAt(cmp.Or(overlay[need].line, over.line), "%s needs the stage %s, which is not enabled", spec.Name, need)
		case stage == nil || !isEmpty(over.options):
			stage = spec.New()
			if err := d.decodeOptions(stage, path, under.options, over.options); err != nil {
				return nil, err
			}
			if err := stage.Init(enabled); err != nil {
				return nil, d.explain(path, err, over.line)
			}
		case guards(stage) && !enabled.Splits():
			return nil, d.errorAt(over.line, "%s.enforce: needs reasoning_split with a format that splits, for every model", path)
		}
		steps = append(steps, stages.Step{Name: spec.Name, Stage: stage, Standby: standby, Optional: standby || over.byDefault && spec.Optional})
	}
	return steps, nil
}

func guards(stage stages.Stage) bool {
	guard, ok := stage.(stages.Guard)
	return ok && guard.Guards()
}

// decodeOptions sets a stage's common options, and then a model's own.
func (d *decoder) decodeOptions(stage stages.Stage, path string, common, own *yaml.Node) error {
	if err := d.decodeInto(common, stage, path); err != nil {
		return err
	}
	forModel := *d
	forModel.overlay = true
	return forModel.decodeInto(own, stage, path)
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
