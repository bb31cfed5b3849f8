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
	u := &c.Upstream
	u.Dialect = strings.ToLower(u.Dialect)
	return cmp.Or(
		u.parseURL(),
		u.loadRoots(),
		c.TLS.load(),
		checkAddress("listen", c.Listen),
		when(c.AdminListen != "", checkAddress("admin_listen", c.AdminListen)),
		stages.OneOf("upstream.dialect", u.Dialect, "auto", "vllm", "sglang", "llamacpp", "ollama", "dynamo", "openai"),
		stages.OneOf("heartbeat.style", c.Heartbeat.Style, "comment", "chunk"),
		when(strings.ContainsAny(u.APIKey, "\r\n"), problem("upstream.api_key", "has a line break in it")),
		when(u.ConnectTimeout == 0, problem("upstream.connect_timeout", "must be above 0")),
		when(u.ReadTimeout == 0, problem("upstream.read_timeout", "must be above 0")),
		when(u.StallTimeout == 0, problem("upstream.stall_timeout", "must be above 0")),
		when(c.Limits.Requests == 0, problem("limits.requests", "must be above 0")),
		when(c.Limits.Nesting == 0 || c.Limits.Nesting > maxNesting, problem("limits.nesting", "must be between 1 and %d", maxNesting)),
		when(slices.ContainsFunc(c.UsageLogHeaders, isSecret), problem("usage_log_headers", "must not name a header that holds a key")),
	)
}

func when(condition bool, err error) error {
	if condition {
		return err
	}
	return nil
}

func problem(key, format string, args ...any) error {
	return &stages.OptionError{Key: key, Problem: fmt.Sprintf(format, args...)}
}

func isSecret(header string) bool {
	return slices.Contains([]string{"authorization", "proxy-authorization", "x-api-key", "api-key", "cookie"}, strings.ToLower(header))
}

func checkAddress(key, address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return when(err != nil, problem(key, "%q is not an address with a port, such as 127.0.0.1:8080 or :8080", address))
}

func (u *Upstream) parseURL() error {
	const key, example = "upstream.url", "such as http://127.0.0.1:8000"
	if u.URL = strings.TrimSpace(u.URL); u.URL == "" {
		return problem(key, "is required (or pass --upstream): the backend's URL, %s", example)
	}
	base, err := url.Parse(u.URL)
	switch {
	case err == nil && (base.User != nil || base.RawQuery != "" || base.Fragment != ""):
		return problem(key, "cannot have a password, query or fragment; a key goes into upstream.api_key")
	case err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "":
		return problem(key, "%q is not an http or https URL, %s", u.URL, example)
	case base.Port() != "" && checkAddress(key, base.Host) != nil:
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
	return when(!u.Roots.AppendCertsFromPEM(pem), problem("upstream.ca_file", "%s holds no PEM certificate", u.CAFile))
}

func (t *TLS) load() error {
	if t.CertFile == "" && t.KeyFile == "" {
		return nil
	}
	if t.CertFile == "" || t.KeyFile == "" {
		return problem("tls", "needs both cert_file and key_file")
	}
	certificate, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
	t.Certificate = &certificate
	return when(err != nil, problem("tls", "%v", err))
}
