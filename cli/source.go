package cli

import (
	"os"

	"thinkwire/config"
	"thinkwire/stages"
)

// source holds the flags that say where the settings come from.
type source struct {
	Config   string `short:"c" placeholder:"FILE" help:"The config file."`
	Upstream string `placeholder:"URL" help:"The backend's URL, such as http://127.0.0.1:8000. Overrides the file."`
	Listen   string `placeholder:"ADDR" help:"The address to serve on; 127.0.0.1:8080 by default. Overrides the file."`
}

// read returns the config file's content, which is nil if there is no file.
func (s source) read() ([]byte, error) {
	if s.Config == "" {
		return nil, nil
	}
	return os.ReadFile(s.Config)
}

func (s source) parse(content []byte, specs []stages.Spec) (*config.Config, error) {
	return config.Parse(s.Config, content, config.Flags{Upstream: s.Upstream, Listen: s.Listen}, specs)
}

func (s source) load(specs []stages.Spec) (*config.Config, error) {
	content, err := s.read()
	if err != nil {
		return nil, err
	}
	return s.parse(content, specs)
}
