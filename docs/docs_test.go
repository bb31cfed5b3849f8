// Package docs tests the manual against the code.
package docs

import (
	"cmp"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/config"
	"thinkwire/proxytest"
	"thinkwire/stages"
	"thinkwire/stages/all"
	"thinkwire/stages/format"
)

var update = flag.Bool("update", false, "write the table of formats into formats.md")

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// pages returns the path of each Markdown file of the project.
func pages(t *testing.T) (paths []string) {
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "node_modules" || len(entry.Name()) > 2 && entry.Name()[0] == '.') {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, ".md") {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func blocks(page, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		found = append(found, match[1])
	}
	return found
}

func load(settings string) (*config.Config, error) {
	return config.Parse("example", []byte(settings), config.Flags{Upstream: "http://127.0.0.1:8000"}, all.Specs())
}

func TestEveryConfigLoadsAndEveryLinkLeadsSomewhere(t *testing.T) {
	for _, path := range pages(t) {
		page := read(t, path)
		for _, settings := range blocks(page, "yaml") {
			if _, err := load(settings); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
		for _, link := range regexp.MustCompile(`\]\(([^)#:]+)[)#]`).FindAllStringSubmatch(page, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), link[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

func TestTheDefaultsAreAsDocumented(t *testing.T) {
	documented, err := load(blocks(read(t, "configuration.md"), "yaml")[0])
	actual, _ := load("")
	for _, steps := range []stages.Pipeline{actual.Steps, actual.Pipeline} {
		for i := range steps {
			steps[i].Optional = steps[i].Standby // the page names the core stages
		}
	}
	if documented.UsageLogHeaders = nil; err != nil || !reflect.DeepEqual(documented, actual) {
		t.Errorf("documented %+v (%v), actual %+v", documented, err, actual)
	}
}

func TestEachStagesExampleIsTrue(t *testing.T) {
	for _, spec := range all.Specs() {
		t.Run(spec.Name, func(t *testing.T) {
			page := read(t, filepath.Join("..", "stages", spec.Name, "README.md"))
			if !strings.Contains(read(t, "configuration.md"), "[`"+spec.Name+"`]") {
				t.Error("configuration.md does not list it")
			}
			example := map[string]gjson.Result{}
			for line := range strings.Lines(blocks(page, "text")[0]) {
				key, value, _ := strings.Cut(line, ":")
				example[key] = gjson.Parse(value)
			}
			for _, form := range []string{proxytest.Streamed, proxytest.Whole} {
				replay(t, blocks(page, "yaml")[0], example, form)
			}
		})
	}
}

func replay(t *testing.T, settings string, example map[string]gjson.Result, form string) {
	engine := &proxytest.Engine{Opened: example["opened"].Bool(), Script: func(request gjson.Result, _ int) (tokens []string) {
		for _, token := range example[map[bool]string{false: "model", true: "then"}[request.Get("continue_final_message").Bool()]].Array() {
			tokens = append(tokens, token.Str)
		}
		return tokens
	}}
	request := gjson.Parse("[" + proxytest.Ask("Hi", form) + "," + cmp.Or(example["request"].Raw, "{}") + "]").Get("@join").Raw
	got := proxytest.Start(t, engine.Start(t).URL, settings).Chat(request)
	for key, value := range map[string]any{"reasoning": got.Reasoning, "content": got.Content, "reasoning_tokens": got.Count, "finish_reason": got.Finish} {
		if want, given := example[key]; given && want.String() != fmt.Sprint(value) || got.Estimated || got.Status != 200 {
			t.Errorf("%s: want %s in %s", key, want.Raw, got.Body)
		}
	}
	for path, want := range example["sent"].Map() {
		if sent := engine.LastChat(); !reflect.DeepEqual(sent.Get(path).Value(), want.Value()) {
			t.Errorf("%s: want %s in %s", path, want.Raw, sent.Raw)
		}
	}
}

func TestTheTableOfFormats(t *testing.T) {
	page, want := read(t, "formats.md"), formatTable()
	got := regexp.MustCompile(`(?m)^\| Name \|.*\n(\|.*\n)+`).FindString(page)
	if *update {
		if err := os.WriteFile("formats.md", []byte(strings.Replace(page, got, want, 1)), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if got != want {
		t.Error("formats.md is out of date; run go test ./docs -update")
	}
}

func formatTable() string {
	table := "| Name | Markers | Guessed start | Notes |\n| --- | --- | --- | --- |\n"
	for _, f := range format.All() {
		markers, start := "", ""
		if f.Splits() {
			markers = code(f.Open[0]+f.Label) + " … " + code(f.Close[0])
			start = [...]string{"outside", "inside", "inside unless %s is off", "inside if %s is on"}[f.Start]
			start = strings.Replace(start, "%s", strings.ReplaceAll(code(f.Switch...), ", ", " or "), 1)
		}
		var notes []string
		for _, note := range []struct {
			applies bool
			text    string
		}{
			{f.Messages != nil, "messages with headers"},
			{f.Repeats && f.Messages == nil, "several blocks"},
			{f.Special, "special tokens"},
			{len(f.Open) > 1, "several spellings"},
			{f.StrayCloser, "a leading closer is dropped"},
			{f.Padded, "drops a line break each side of the closer"},
			{len(f.WrapOpen) > 0, "answer may be in " + code(f.WrapOpen...)},
			{len(f.Tools) > 0, "tool opener " + code(f.Tools...)},
			{f.Prefix != "", "puts " + code(f.Prefix) + " before the reply"},
			{!f.Splits(), "does not split"},
		} {
			if note.applies {
				notes = append(notes, note.text)
			}
		}
		table += fmt.Sprintf("| %s | %s | %s | %s |\n", code(append([]string{f.Name}, f.Aliases...)...), markers, start, strings.Join(notes, "; "))
	}
	return table
}

func code(texts ...string) string {
	return "`" + strings.NewReplacer("|", `\|`, "\n", `\n`).Replace(strings.Join(texts, "`, `")) + "`"
}

func TestTheWalkthroughIsTrue(t *testing.T) {
	page := read(t, "walkthrough.md")
	requests, events := blocks(page, "json"), blocks(page, "sse")
	engine := &proxytest.Engine{Opened: true, Handlers: proxytest.OnChat(func(w http.ResponseWriter, r *http.Request) {
		first := fmt.Sprintf(`{"choices":[{"index":0,"delta":{"role":"assistant"}}],"prompt_token_ids":[%d]}`, proxytest.OpenerID)
		proxytest.Events(first, strings.TrimPrefix(strings.TrimSpace(events[0]), "data: "))(w, r)
	})}
	proxy := proxytest.Start(t, engine.Start(t).URL, "")
	for i, route := range []string{"/v1/chat/completions", proxytest.Messages, proxytest.Responses} {
		request := requests[0]
		if route == proxytest.Responses {
			request = proxytest.AskOn(route, "2+2?", `"stream":true`)
		}
		got := regexp.MustCompile(`rs_\w+`).ReplaceAllString(proxy.Do(http.MethodPost, route, request).Body, "rs_1")
		if !strings.Contains(got, strings.TrimSpace(events[i+1])) {
			t.Errorf("%s gives\n%s", route, got)
		}
	}
	if sent := engine.Requests("/v1/chat/completions")[0].Body.Raw; sent != strings.TrimSpace(requests[1]) {
		t.Errorf("the backend got %s", sent)
	}
}
