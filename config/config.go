// Package config turns a YAML file into a validated Config, with errors that
// name the line. A Config does not change once it is loaded.
package config

import (
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/match"

	"thinkwire/stages"
)

// Config holds all settings; docs/configuration.md describes each key.
type Config struct {
	Listen          string        `yaml:"listen"`
	AdminListen     string        `yaml:"admin_listen"`
	TLS             TLS           `yaml:"tls"`
	Upstream        Upstream      `yaml:"upstream"`
	Heartbeat       Heartbeat     `yaml:"heartbeat"`
	UsageLog        string        `yaml:"usage_log"`
	UsageLogHeaders []string      `yaml:"usage_log_headers"`
	DrainTimeout    time.Duration `yaml:"drain_timeout"`
	Limits          Limits        `yaml:"limits"`
	RequireKey      bool          `yaml:"require_key"`
	Observe         bool          `yaml:"observe"`

	Keys *Keys // nil if there are none

	// Pipeline serves the models that no entry of Models matches.
	Pipeline stages.Pipeline
	Models   []Model
	Steps    stages.Pipeline // Pipeline, and the stages on standby

	// Warnings are about settings that are valid but may not mean what their
	// writer meant. Each is one line that names the place and the remedy.
	Warnings []string
}

// TLS is the proxy's own certificate.
type TLS struct {
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`

	Certificate *tls.Certificate // nil for plain HTTP
}

// Upstream describes the backend.
type Upstream struct {
	URL            string        `yaml:"url"`
	Dialect        string        `yaml:"dialect"`
	APIKey         string        `yaml:"api_key"`
	CAFile         string        `yaml:"ca_file"`
	Responses      string        `yaml:"responses"`     // auto, chat or native
	AlwaysStream   *bool         `yaml:"always_stream"` // nil for wherever the reply stays the same
	ConnectTimeout time.Duration `yaml:"connect_timeout"`
	ReadTimeout    time.Duration `yaml:"read_timeout"`
	StallTimeout   time.Duration `yaml:"stall_timeout"`

	Base  url.URL        // URL without a final /v1
	Roots *x509.CertPool // nil for the system's
}

// Heartbeat says how a silent stream is kept alive.
type Heartbeat struct {
	Interval time.Duration `yaml:"interval"` // 0 for no heartbeats
	Style    string        `yaml:"style"`    // comment or chunk
}

// DefaultRequests is the default of limits.requests.
const DefaultRequests = 50_000

// Limits bound what a client or the backend can make the proxy hold.
type Limits struct {
	RequestBody Size   `yaml:"request_body"`
	ReplyBody   Size   `yaml:"reply_body"`
	Event       Size   `yaml:"event"`
	Nesting     int    `yaml:"nesting"`
	Requests    int    `yaml:"requests"`
	Memory      Memory `yaml:"memory"`
}

// A Model is the pipeline for the models whose name matches a pattern.
type Model struct {
	Match    string
	Pipeline stages.Pipeline
	Steps    stages.Pipeline
}

func defaults() *Config {
	return &Config{
		Listen: "127.0.0.1:8080",
		Upstream: Upstream{
			Dialect:        "auto",
			Responses:      "auto",
			ConnectTimeout: 5 * time.Second,
			ReadTimeout:    time.Hour,
			StallTimeout:   5 * time.Minute,
		},
		Heartbeat:    Heartbeat{Interval: 15 * time.Second, Style: "comment"},
		DrainTimeout: 5 * time.Minute,
		Limits:       Limits{RequestBody: 64 << 20, ReplyBody: 256 << 20, Event: 16 << 20, Nesting: 512, Requests: DefaultRequests},
	}
}

// PipelineFor returns the pipeline of the first entry that matches any of a model's
// names, with those of the stages on standby that a request calls for.
func (c *Config) PipelineFor(names []string, calledFor ...string) stages.Pipeline {
	entry := Model{Pipeline: c.Pipeline, Steps: c.Steps}
	if i := slices.IndexFunc(c.Models, func(m Model) bool { return slices.ContainsFunc(names, m.matches) }); i >= 0 {
		entry = c.Models[i]
	}
	if len(calledFor) == 0 {
		return entry.Pipeline
	}
	return pick(entry.Steps, calledFor)
}

func (m Model) matches(name string) bool {
	return match.Match(strings.ToLower(name), strings.ToLower(m.Match))
}

// pick leaves out the steps on standby that are not called for.
func pick(steps stages.Pipeline, calledFor []string) stages.Pipeline {
	return slices.DeleteFunc(slices.Clone(steps), func(s stages.Step) bool { return s.Standby && !slices.Contains(calledFor, s.Name) })
}

// HidesByDefault reports whether the reasoning of any model is hidden unless a client asks for it.
func (c *Config) HidesByDefault() bool {
	return c.Pipeline.HidesByDefault() || slices.ContainsFunc(c.Models, func(m Model) bool { return m.Pipeline.HidesByDefault() })
}

// Guards reports whether the reasoning of any model must stay hidden.
func (c *Config) Guards() bool {
	for _, model := range c.Models {
		if model.Pipeline.Guards() {
			return true
		}
	}
	return c.Pipeline.Guards()
}
