// Command backend serves the tests' scripted engine, for the checks in this folder.
package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

func main() {
	engine := &proxytest.Engine{Opened: true, ToolParser: true}
	listen := flag.String("listen", "127.0.0.1:8000", "the address to serve on")
	context := flag.Int("context", 2048, "the most words that a request may have")
	journalPath := flag.String("journal", os.DevNull, "the file that gets a line for each generation")
	flag.StringVar(&engine.Dialect, "dialect", "vllm", "the server to imitate")
	flag.BoolVar(&engine.Parser, "parser", false, "split the reasoning off, as a reasoning parser does")
	flag.Parse()

	journal, err := os.Create(*journalPath)
	if err != nil {
		log.Fatal(err)
	}
	engine.Script = func(request gjson.Result, _ int) []string {
		record(journal, request)
		return play(request)
	}
	log.Fatal(http.ListenAndServe(*listen, limitContext(engine, *context)))
}

// record writes what the checks read of a real server's journal.
func record(journal io.Writer, request gjson.Result) {
	err := json.NewEncoder(journal).Encode(map[string]any{
		"prompt":             fmt.Sprint(request.Get("messages").Value()),
		"structured_outputs": request.Get("response_format").Value(),
		"sampling":           map[string]any{"thinking_token_budget": request.Get("thinking_token_budget").Value()},
	})
	if err != nil {
		log.Fatal(err)
	}
}

// limitContext refuses a long chat request in vLLM's words.
func limitContext(next http.Handler, context int) http.HandlerFunc {
	const refusal = `{"error":{"message":"This model's maximum context length is %d tokens. However, your prompt contains %d input tokens, ` +
		`which exceeds this limit even without any output tokens.","type":"BadRequestError","param":"input_tokens","code":400}}`
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if words := len(bytes.Fields(body)); words > context && r.URL.Path == "/v1/chat/completions" {
			proxytest.Reply(http.StatusBadRequest, fmt.Sprintf(refusal, context, words))(w, r)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	}
}
