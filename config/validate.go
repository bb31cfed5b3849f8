package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"thinkwire/stages"
)

// maxNesting keeps the recursion of the JSON validator within a small stack.
const maxNesting = 10_000

// validate checks all but the stages, and loads the files that the settings name.
func validate(c *Config) error {
	return cmp.Or(c.Upstream.validate(), c.TLS.load(), c.validateServing(), c.Limits.validate())
}

func (c *Config) validateServing() error {
	const notAnAddress = "%q is not an address with a port, such as 127.0.0.1:8080 or :8080"
	switch {
	case !hasPort(c.Listen):
		return problem("listen", notAnAddress, c.Listen)
	case c.AdminListen != "" && !hasPort(c.AdminListen):
		return problem("admin_listen", notAnAddress, c.AdminListen)
	case slices.ContainsFunc(c.UsageLogHeaders, isSecret):
		return problem("usage_log_headers", "must not name a header that holds a key")
	}
	return stages.OneOf("heartbeat.style", c.Heartbeat.Style, "comment", "chunk")
}

func (l Limits) validate() error {
	switch {
	case l.Requests == 0:
		return problem("limits.requests", "must be above 0")
	case l.Nesting == 0 || l.Nesting > maxNesting:
		return problem("limits.nesting", "must be between 1 and %d", maxNesting)
	}
	return nil
}

func (u *Upstream) validate() error {
	if err := cmp.Or(u.parseURL(), u.loadRoots()); err != nil {
		return err
	}
	switch {
	case strings.ContainsAny(u.APIKey, "\r\n"):
		return problem("upstream.api_key", "has a line break in it")
	case u.ConnectTimeout == 0:
		return problem("upstream.connect_timeout", "must be above 0")
	case u.ReadTimeout == 0:
		return problem("upstream.read_timeout", "must be above 0")
	case u.StallTimeout == 0:
		return problem("upstream.stall_timeout", "must be above 0")
	}
	u.Dialect, u.Responses = strings.ToLower(u.Dialect), strings.ToLower(u.Responses)
	return cmp.Or(
		stages.OneOf("upstream.dialect", u.Dialect, "auto", "vllm", "sglang", "llamacpp", "ollama", "dynamo", "router", "openai"),
		stages.OneOf("upstream.responses", u.Responses, "auto", "chat", "native"),
	)
}

func problem(key, format string, args ...any) error {
	return &stages.OptionError{Key: key, Problem: fmt.Sprintf(format, args...)}
}

func isSecret(header string) bool {
	return slices.Contains([]string{"authorization", "proxy-authorization", "x-api-key", "api-key", "cookie"}, strings.ToLower(header))
}

func hasPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil
}

func isHTTP(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

func (u *Upstream) parseURL() error {
	const key, example = "upstream.url", "such as http://127.0.0.1:8000"
	u.URL = strings.TrimSpace(u.URL)
	if u.URL == "" {
		return problem(key, "is required (or pass --upstream): the backend's URL, %s", example)
	}
	base, err := url.Parse(u.URL)
	switch {
	case err == nil && (base.User != nil || base.RawQuery != "" || base.Fragment != ""):
		return problem(key, "cannot have a password, query or fragment; a key goes into upstream.api_key")
	case err != nil || !isHTTP(base):
		return problem(key, "%q is not an http or https URL, %s", u.URL, example)
	case base.Port() != "" && !hasPort(base.Host):
		return problem(key, "%q has no valid port", u.URL)
	}
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/v1")
	base.RawPath = strings.TrimSuffix(strings.TrimRight(base.RawPath, "/"), "/v1")
	u.Base = *base
	return nil
}

func (u *Upstream) loadRoots() error {
	if u.CAFile == "" {
		return nil
	}
	pem, err := os.ReadFile(u.CAFile)
	if err != nil {
		return problem("upstream.ca_file", "%v", err)
	}
	u.Roots = x509.NewCertPool()
	if !u.Roots.AppendCertsFromPEM(pem) {
		return problem("upstream.ca_file", "%s holds no PEM certificate", u.CAFile)
	}
	return nil
}

func (t *TLS) load() error {
	if t.CertFile == "" && t.KeyFile == "" {
		return nil
	}
	if t.CertFile == "" || t.KeyFile == "" {
		return problem("tls", "needs both cert_file and key_file")
	}
	certificate, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
	if err != nil {
		return problem("tls", "%v", err)
	}
	t.Certificate = &certificate
	return nil
}
