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

// limitContext refuses, in vLLM's words, a chat request whose prompt or limit is above the context.
func limitContext(next http.Handler, context int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		words := len(bytes.Fields(body))
		limit := int(max(gjson.GetBytes(body, "max_tokens").Int(), gjson.GetBytes(body, "max_completion_tokens").Int()))
		switch isChat := r.URL.Path == "/v1/chat/completions"; {
		case isChat && words > context:
			refuse(w, r, "This model's maximum context length is %d tokens. However, your prompt contains %d input tokens.", context, words)
		case isChat && limit > context:
			refuse(w, r, "max_tokens=%d cannot be greater than max_model_len=%d. Please request fewer output tokens.", limit, context)
		default:
			next.ServeHTTP(w, r)
		}
	}
}

func refuse(w http.ResponseWriter, r *http.Request, format string, args ...any) {
	body := fmt.Sprintf(`{"error":{"message":%q,"type":"BadRequestError","code":400}}`, fmt.Sprintf(format, args...))
	proxytest.Reply(http.StatusBadRequest, body)(w, r)
}
