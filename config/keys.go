package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/netip"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// A Team is the callers that one entry of keys matches.
type Team struct {
	Name string
	// Config is the proxy's with the team's stages. Teams whose stages are written alike share one.
	Config *Config

	rank    int // its place in the list
	headers []header
	from    []netip.Prefix
}

type header struct{ name, value string }

// Keys finds a caller's team. It keeps no secret, but only the SHA-256 of each. So the time
// that a look-up takes says nothing of how near a guess has come.
type Keys struct {
	teams    []*Team // in order
	bySecret map[[sha256.Size]byte]*Team
	byHeader map[string]map[[sha256.Size]byte][]*Team // by the name and the value of its first header
}

// Match returns the first team that a caller belongs to, or nil. values returns all of a
// header's, and secrets are the caller's bearer tokens and API keys.
func (k *Keys) Match(secrets [][]byte, values func(name string) [][]byte, from netip.Addr) *Team {
	from = from.Unmap().WithZone("")
	return k.first(secrets, values, func(gateways netip.Prefix) bool { return gateways.Contains(from) })
}

// MayMatch reports whether [Keys.Match] would find a team for some address.
func (k *Keys) MayMatch(secrets [][]byte, values func(name string) [][]byte) bool {
	return k.first(secrets, values, func(netip.Prefix) bool { return true }) != nil
}

// FirstKnown returns the secret that has the earliest entry, or nil if none has one.
func (k *Keys) FirstKnown(secrets [][]byte) (first []byte) {
	rank := len(k.teams)
	for _, secret := range secrets {
		if t := k.bySecret[sha256.Sum256(secret)]; t != nil && t.rank < rank {
			first, rank = secret, t.rank
		}
	}
	return first
}

func (k *Keys) first(secrets [][]byte, values func(string) [][]byte, isFrom func(netip.Prefix) bool) (first *Team) {
	consider := func(t *Team) {
		if t != nil && (first == nil || t.rank < first.rank) {
			first = t
		}
	}
	for _, secret := range secrets {
		consider(k.bySecret[sha256.Sum256(secret)])
	}
	for name, byValue := range k.byHeader {
		if given := values(name); len(given) > 0 {
			candidates := byValue[sha256.Sum256(given[0])]
			if i := slices.IndexFunc(candidates, func(t *Team) bool { return t.isVouchedFor(values, isFrom) }); i >= 0 {
				consider(candidates[i])
			}
		}
	}
	return first
}

// isVouchedFor reports whether a listed gateway has sent the team's headers. One
// that comes twice does not count, as the gateway may have added its own to the client's.
func (t *Team) isVouchedFor(values func(string) [][]byte, isFrom func(netip.Prefix) bool) bool {
	return slices.ContainsFunc(t.from, isFrom) &&
		!slices.ContainsFunc(t.headers, func(h header) bool {
			given := values(h.name)
			return len(given) != 1 || sha256.Sum256(given[0]) != sha256.Sum256([]byte(h.value))
		})
}

type keyEntry struct {
	Name   string     `yaml:"name"`
	Key    *yaml.Node `yaml:"key"`
	SHA256 *yaml.Node `yaml:"sha256"`
	Header *yaml.Node `yaml:"header"`
	From   []string   `yaml:"from"`
	Stages *yaml.Node `yaml:"stages"`
}

// keyEntries decodes the list. No error about it quotes the file, as a slip can put a secret anywhere.
func (d *decoder) keyEntries(list *yaml.Node) (entries []keyEntry, err error) {
	if list == nil {
		return nil, nil
	}
	discreet := *d
	discreet.discreet = true
	return entries, discreet.decodeInto(list, &entries, "keys")
}

// addTeam checks an entry, and makes it known to k. shadowed is an earlier team that has the same key.
func (d *decoder) addTeam(k *Keys, e keyEntry, path string) (t *Team, shadowed *Team, err error) {
	const longestName = 128
	t = &Team{Name: e.Name, rank: len(k.teams)}
	k.teams = append(k.teams, t)
	ways := len(slices.DeleteFunc([]*yaml.Node{e.Key, e.SHA256, e.Header}, func(n *yaml.Node) bool { return n == nil }))
	switch line := d.lines[path]; {
	case strings.TrimSpace(e.Name) == "" || len(e.Name) > longestName || strings.ContainsFunc(e.Name, unicode.IsControl):
		return nil, nil, d.errorAt(line, "%s: needs a name, of one line and at most %d bytes", path, longestName)
	case ways != 1:
		return nil, nil, d.errorAt(line, "%s: needs exactly one of key, sha256 and header", path)
	case (e.Header != nil) != (len(e.From) > 0):
		return nil, nil, d.errorAt(line, "%s: header and from go together; from lists the gateways that set the header, such as [10.0.0.0/8]", path)
	case e.Header != nil:
		return t, nil, d.addHeaders(k, t, e, path)
	}
	digest, err := d.secret(e, path)
	if shadowed = k.bySecret[digest]; shadowed == nil {
		k.bySecret[digest] = t
	}
	return t, shadowed, err
}

// unexpanded matches the other ways to write a variable, each of which would be a key that anybody can guess.
var unexpanded = regexp.MustCompile(`^\s*(\$\w+|%\w+%|os\.environ/\w+)\s*$|\$[{(]|\{\{`)

func (d *decoder) secret(e keyEntry, path string) (digest [sha256.Size]byte, err error) {
	n, path := e.Key, path+".key"
	if n == nil {
		n, path = e.SHA256, strings.TrimSuffix(path, "key")+"sha256"
	}
	var text string
	if err := d.decodeInto(n, &text, path); err != nil {
		return digest, err
	}
	// A header's value has no space around it, and sha256sum prints a file's name after the digits.
	switch words := strings.Fields(text); {
	case len(words) == 0:
		return digest, d.errorAt(n.Line, "%s: is empty", path)
	case unexpanded.MatchString(variable.ReplaceAllString(n.Value, "")):
		return digest, d.errorAt(n.Line, "%s: looks like a variable, which must be written ${NAME}", path)
	case e.Key == nil:
		decoded, err := hex.DecodeString(words[0])
		if err != nil || len(decoded) != sha256.Size {
			return digest, d.errorAt(n.Line, "%s: needs the 64 hex digits that `printf %%s KEY | sha256sum` prints", path)
		}
		if digest = [sha256.Size]byte(decoded); digest == sha256.Sum256(nil) || digest == sha256.Sum256([]byte("\n")) {
			return digest, d.errorAt(n.Line, "%s: is the hash of an empty key", path)
		}
		return digest, nil
	case len(words) > 1:
		return digest, d.errorAt(n.Line, "%s: has a space or a line break in it; write the key alone, without Bearer", path)
	default:
		return sha256.Sum256([]byte(words[0])), nil
	}
}

var headerName = regexp.MustCompile(`^[\w.-]+$`)

func (d *decoder) addHeaders(k *Keys, t *Team, e keyEntry, path string) error {
	discreet := *d
	discreet.discreet = true
	members, err := discreet.members(e.Header, path+".header")
	if err != nil {
		return err
	}
	for _, m := range members {
		h := header{name: textproto.CanonicalMIMEHeaderKey(m.key.Value)}
		if err := d.decodeInto(m.value, &h.value, path+".header"); err != nil {
			return err
		}
		if h.value = strings.TrimSpace(h.value); h.value == "" || !headerName.MatchString(h.name) {
			break
		}
		t.headers = append(t.headers, h)
	}
	if len(t.headers) < max(len(members), 1) {
		return d.errorAt(e.Header.Line, "%s.header: needs a header's name and a value that is not empty, such as {X-Team: research}", path)
	}
	for i, text := range e.From {
		prefix, err := parseNetwork(strings.TrimSpace(text))
		if err != nil {
			return d.errorAt(d.lines[fmt.Sprintf("%s.from[%d]", path, i)], "%s.from: needs addresses or networks, such as 10.0.0.7 or 10.0.0.0/8", path)
		}
		t.from = append(t.from, prefix)
	}
	name, value := t.headers[0].name, sha256.Sum256([]byte(t.headers[0].value))
	if k.byHeader[name] == nil {
		k.byHeader[name] = map[[sha256.Size]byte][]*Team{}
	}
	k.byHeader[name][value] = append(k.byHeader[name][value], t)
	return nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().Prefix(address.Unmap().BitLen())
	}
	return netip.ParsePrefix(text)
}
