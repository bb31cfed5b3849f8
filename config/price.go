package config

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A Price is what a million tokens of each kind cost. Cached takes the place of
// Prompt for the part of a prompt that was cached.
type Price struct{ Prompt, Cached, Completion *big.Rat }

// Prices are the entries of models that have a price, in order.
type Prices []modelPrice

type modelPrice struct {
	match string
	price Price
}

// For returns the price of the first entry that matches, or nil.
func (p Prices) For(model string) *Price {
	for i := range p {
		if (Model{Match: p[i].match}).matches(model) {
			return &p[i].price
		}
	}
	return nil
}

// ParsePrices is [Parse] for the prices alone, so it needs none of the secrets
// and files that the other settings name.
func ParsePrices(name string, content []byte) (Prices, error) {
	d := &decoder{file: name, lines: map[string]int{}}
	root, err := d.document(content)
	if err != nil {
		return nil, err
	}
	members, err := d.members(root, "")
	if err != nil {
		return nil, err
	}
	var models []modelEntry
	for _, m := range members {
		if m.key.Value == "models" {
			if err := d.decodeInto(m.value, &models, "models"); err != nil {
				return nil, err
			}
		}
	}
	return d.prices(models)
}

func (d *decoder) prices(models []modelEntry) (prices Prices, err error) {
	for i, model := range models {
		path := fmt.Sprintf("models[%d]", i)
		if model.Match == "" {
			return nil, d.errorAt(d.lines[path], "an entry of models needs a match, such as \"deepseek-*\"")
		}
		if model.Price == nil {
			continue
		}
		price, err := d.price(model.Price, path+".price")
		if err != nil {
			return nil, err
		}
		prices = append(prices, modelPrice{model.Match, price})
	}
	return prices, nil
}

func (d *decoder) price(n *yaml.Node, path string) (price Price, err error) {
	var given struct {
		Prompt     *yaml.Node `yaml:"prompt"`
		Cached     *yaml.Node `yaml:"cached"`
		Completion *yaml.Node `yaml:"completion"`
	}
	if err := d.decodeInto(n, &given, path); err != nil {
		return price, err
	}
	if given.Prompt == nil || given.Completion == nil {
		return price, d.errorAt(d.lines[path], "%s: needs both prompt and completion; write 0 for tokens that are free", path)
	}
	if price.Prompt, err = d.amount(given.Prompt, path+".prompt"); err != nil {
		return price, err
	}
	if price.Cached = price.Prompt; given.Cached != nil {
		if price.Cached, err = d.amount(given.Cached, path+".cached"); err != nil {
			return price, err
		}
	}
	price.Completion, err = d.amount(given.Completion, path+".completion")
	return price, err
}

var decimal = regexp.MustCompile(`^(\d{1,30}(\.\d{0,30})?|\.\d{1,30})$`)

// amount reads the digits as they are written, never by way of a float.
func (d *decoder) amount(n *yaml.Node, path string) (*big.Rat, error) {
	var text string
	if err := d.decodeInto(n, &text, path); err != nil {
		return nil, err
	}
	if text = strings.TrimSpace(text); !decimal.MatchString(text) {
		return nil, d.errorAt(n.Line, "%s: %q is not an amount of 0 or more, such as 0.30, with a point and no currency", path, text)
	}
	amount, _ := new(big.Rat).SetString(text) // it takes all that the pattern does
	return amount, nil
}
