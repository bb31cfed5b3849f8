// Command backend serves the tests' scripted engine, for the checks in this folder.
// The user's message names the scenario, and scenarios.py has what each must give.
package main

import (
	"bytes"
	"flag"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"thinkwire/proxytest"
)

const (
	thought = "<think>|\nGr|öße| 🦩| i|s| four|.\n|</think>|\n\n|"
	answer  = "The| answer| is| 4."
	call    = `<tool_call>|{"name": "get_weather", "arguments": {"city": "Paris"}}|</tool_call>`
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8000", "the address to serve on")
	pause := flag.Duration("pause", time.Second, "how long each silence of a slow reply lasts")
	flag.Parse()

	// The sixth step ends the thought and begins the answer, so the proxy must make an event.
	engine := &proxytest.Engine{ToolParser: true, Script: script, Steps: []int{1, 2, 1, 2, 1, 4, 2, 1}}
	mux := http.NewServeMux()
	mux.Handle("/", engine)
	mux.Handle("/v1/chat/completions", mishaps{engine, *pause})
	log.Fatal(http.ListenAndServe(*listen, mux))
}

func scenario(request gjson.Result) string {
	content := request.Get("messages.@reverse.0.content")
	if content.IsArray() {
		return content.Get("0.text").Str
	}
	return content.Str
}

func script(request gjson.Result, _ int) []string {
	if scenario(request) == "tool" {
		return strings.Split(thought+call, "|")
	}
	return strings.Split(thought+answer, "|")
}

// mishaps passes on an engine's chat replies: slowly, cut short or without usage
// if that is the scenario.
type mishaps struct {
	engine *proxytest.Engine
	pause  time.Duration
}

func (m mishaps) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	request, reply := gjson.ParseBytes(body), httptest.NewRecorder()
	m.engine.ServeHTTP(reply, r)

	// A whole reply is one piece. Each event of a stream is one, and an empty piece ends them.
	pieces := strings.SplitAfter(reply.Body.String(), "\n\n")
	var pauseBefore []int
	switch usage := slices.IndexFunc(pieces, isTotals); scenario(request) {
	case "slow":
		pauseBefore = []int{0, 3, usage} // before the role, inside the thought, and after the finish
	case "cut": // HTTP ends in good order, so only the proxy can make this an error
		pieces = pieces[:min(len(pieces), 8)]
	case "no-usage":
		if !request.Get("stream").Bool() {
			pieces[0], _ = sjson.Delete(pieces[0], "usage") // fails only on a bad path
		}
		pieces = slices.DeleteFunc(pieces, isTotals)
	}

	w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
	w.WriteHeader(reply.Code)
	proxytest.Write(w, "")
	for i, piece := range pieces {
		if slices.Contains(pauseBefore, i) {
			time.Sleep(m.pause)
		}
		proxytest.Write(w, piece)
	}
}

// isTotals reports whether an event is the one that holds only the usage.
func isTotals(event string) bool { return strings.Contains(event, `"choices":[]`) }
