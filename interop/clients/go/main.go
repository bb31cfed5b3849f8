// Command go is the driver for openai-go; ../drivers/README.md describes its input and output.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/respjson"
)

type job struct {
	URL, Model, Prompt string
	Stream             bool
	Tools              []openai.ChatCompletionToolUnionParam
}

type call struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

type result struct {
	Reasoning        string `json:"reasoning"`
	Answer           string `json:"answer"`
	Calls            []call `json:"calls"`
	CompletionTokens int64  `json:"completion_tokens"`
	ReasoningTokens  int64  `json:"reasoning_tokens"`
	Error            string `json:"error,omitempty"`
}

func main() {
	var jobs []job
	if err := json.NewDecoder(os.Stdin).Decode(&jobs); err != nil {
		log.Fatal(err)
	}
	results := make([]result, len(jobs))
	for i, j := range jobs {
		var err error
		if results[i], err = ask(context.Background(), j); err != nil {
			results[i].Error = err.Error()
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(results); err != nil {
		log.Fatal(err)
	}
}

func ask(ctx context.Context, j job) (result, error) {
	client := openai.NewClient(option.WithBaseURL(j.URL), option.WithAPIKey("unused"), option.WithMaxRetries(0))
	request := openai.ChatCompletionNewParams{
		Model:    j.Model,
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(j.Prompt)},
		Tools:    j.Tools,
	}
	if j.Stream {
		return askStreamed(ctx, &client, request)
	}
	completion, err := client.Chat.Completions.New(ctx, request)
	if err != nil {
		return result{}, err
	}
	return resultOf(completion, reasoningIn(completion.Choices[0].Message.JSON.ExtraFields)), nil
}

func askStreamed(ctx context.Context, client *openai.Client, request openai.ChatCompletionNewParams) (result, error) {
	request.StreamOptions.IncludeUsage = openai.Bool(true)
	stream := client.Chat.Completions.NewStreaming(ctx, request)
	defer func() { _ = stream.Close() }()
	var all openai.ChatCompletionAccumulator
	var reasoning string
	for stream.Next() {
		chunk := stream.Current()
		if !all.AddChunk(chunk) {
			return result{}, errors.New("the accumulator refuses " + chunk.RawJSON())
		}
		for _, choice := range chunk.Choices {
			reasoning += reasoningIn(choice.Delta.JSON.ExtraFields)
		}
	}
	if err := stream.Err(); err != nil {
		return result{}, err
	}
	return resultOf(&all.ChatCompletion, reasoning), nil
}

func reasoningIn(extra map[string]respjson.Field) (text string) {
	_ = json.Unmarshal([]byte(extra["reasoning_content"].Raw()), &text) // absent is empty
	return text
}

func resultOf(completion *openai.ChatCompletion, reasoning string) result {
	message := completion.Choices[0].Message
	calls := []call{}
	for _, c := range message.ToolCalls {
		calls = append(calls, call{c.Function.Name, json.RawMessage(c.Function.Arguments)})
	}
	return result{
		Reasoning:        reasoning,
		Answer:           message.Content,
		Calls:            calls,
		CompletionTokens: completion.Usage.CompletionTokens,
		ReasoningTokens:  completion.Usage.CompletionTokensDetails.ReasoningTokens,
	}
}
