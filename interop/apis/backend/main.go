// Command backend serves the tests' scripted engine, for the checks in this folder.
package main

import (
	"flag"
	"log"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

func main() {
	engine := &proxytest.Engine{Opened: true, Script: script}
	listen := flag.String("listen", "127.0.0.1:8000", "the address to serve on")
	flag.StringVar(&engine.Dialect, "dialect", "vllm", "the server to imitate")
	flag.BoolVar(&engine.Parser, "parser", false, "split the reasoning off, as a reasoning parser does")
	flag.Parse()
	log.Fatal(http.ListenAndServe(*listen, engine.WithAPIs()))
}

// script writes the reply that the real servers in ../../servers are set up to give.
func script(request gjson.Result, _ int) []string {
	tokens := "The| answer| is| |4|."
	if request.Get("chat_template_kwargs.enable_thinking").Raw != "false" && request.Get("reasoning_effort").Str != "none" {
		tokens = "Two| plus| two| is| four|.|\n|</think>|\n\n|" + tokens
	}
	return strings.Split(tokens, "|")
}
