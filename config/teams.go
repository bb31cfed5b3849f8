package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// buildTeams gives c its keys. It must be complete otherwise, as each team gets a copy.
func (b *builder) buildTeams(c *Config, entries []keyEntry) error {
	if c.RequireKey && len(entries) == 0 {
		return b.errorAt(b.lines["require_key"], "require_key: would turn everybody away, as there are no keys")
	}
	if len(entries) > 0 {
		c.Keys = &Keys{bySecret: map[[sha256.Size]byte]*Team{}, byHeader: map[string]map[[sha256.Size]byte][]*Team{}}
	}
	configs := map[string]*Config{spelling(nil): c}
	blocks := map[string]*yaml.Node{} // by name, so that a team's further keys need not repeat its stages
	for _, entry := range entries {
		blocks[entry.Name] = cmp.Or(blocks[entry.Name], entry.Stages)
	}
	for i, entry := range entries {
		entry.Stages = cmp.Or(entry.Stages, blocks[entry.Name])
		path := fmt.Sprintf("keys[%d]", i)
		team, shadowed, err := b.addTeam(c.Keys, entry, path)
		if err != nil {
			return err
		}
		if shadowed != nil {
			c.Warnings = append(c.Warnings, b.errorAt(b.lines[path], "%s: has the same key as keys[%d], so it never matches", path, shadowed.rank).Error())
		}
		stages := spelling(entry.Stages)
		if configs[stages] == nil {
			if configs[stages], err = b.teamConfig(c, entry.Stages, path); err != nil {
				return err
			}
		}
		team.Config = configs[stages]
	}
	return b.checkObserve(c, c, "")
}

// Variants returns c, and each other config that some of its teams have.
func (c *Config) Variants() []*Config {
	variants, seen := []*Config{c}, map[*Config]bool{c: true}
	for _, team := range c.Teams() {
		if !seen[team.Config] {
			variants, seen[team.Config] = append(variants, team.Config), true
		}
	}
	return variants
}

// Teams returns the entries of keys.
func (c *Config) Teams() []*Team {
	if c.Keys == nil {
		return nil
	}
	return c.Keys.teams
}

// spelling is the same for blocks that are written alike.
func spelling(n *yaml.Node) string {
	var text strings.Builder
	var write func(n *yaml.Node)
	write = func(n *yaml.Node) {
		fmt.Fprintf(&text, "(%d %q %q %p", n.Kind, n.ShortTag(), n.Value, n.Alias)
		for _, child := range n.Content {
			write(child)
		}
		text.WriteByte(')')
	}
	if !isEmpty(n) {
		write(n)
	}
	return text.String()
}

// teamConfig lays a team's stages over those of each model.
func (b *builder) teamConfig(c *Config, block *yaml.Node, path string) (*Config, error) {
	settings, err := b.settings(block)
	if err != nil {
		return nil, fmt.Errorf("%w (for %s)", err, path)
	}
	team := *c
	team.Models = append(slices.Clone(c.Models), Model{Pipeline: c.Pipeline, Steps: c.Steps})
	for i := range team.Models {
		m := &team.Models[i]
		wasGuarded := m.Pipeline.Guards()
		if m.Steps, err = b.build(m.Steps, b.common, b.models[m.Match], layer{settings, forTeam}); err != nil {
			return nil, fmt.Errorf("%w (for %s%s)", err, path, m.describe())
		}
		if m.Pipeline = pick(m.Steps, nil); m.Pipeline.Guards() && !wasGuarded && !c.RequireKey && !c.Observe {
			return nil, b.errorAt(b.lines[path], "%s: enforces hiding%s, but its holder could see the reasoning by leaving the key out; "+
				"set require_key: true, or enforce hiding in the common stages and lift it for other keys", path, m.describe())
		}
	}
	common := team.Models[len(c.Models)]
	team.Pipeline, team.Steps, team.Models = common.Pipeline, common.Steps, team.Models[:len(c.Models)]
	for _, warning := range b.hidingWarnings(settings, team.Pipeline) {
		c.Warnings = append(c.Warnings, fmt.Sprintf("%s (for %s)", warning, path))
	}
	return &team, b.checkObserve(c, &team, " for "+path)
}

func (m *Model) describe() string {
	if m.Match == "" {
		return ""
	}
	return fmt.Sprintf(" on models that match %q", m.Match)
}

func (b *builder) checkObserve(c, caller *Config, whom string) error {
	if c.Observe && caller.HidesByDefault() {
		return b.errorAt(b.lines["observe"], "observe: gives clients all that the backend sends, but include_reasoning hides by default or by force%s", whom)
	}
	return nil
}
