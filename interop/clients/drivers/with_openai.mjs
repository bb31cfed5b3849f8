// openai for Node.js, with its stream accumulator.
import OpenAI from "openai";
import { drive } from "./driver.mjs";

async function streamed(completions, request) {
  const stream = completions.stream({ ...request, stream_options: { include_usage: true } });
  // The accumulator does not join the pieces of a field that it has no type for.
  let reasoning = "";
  stream.on("chunk", (chunk) => (reasoning += chunk.choices[0]?.delta.reasoning_content ?? ""));
  const completion = await stream.finalChatCompletion();
  completion.choices[0].message.reasoning_content = reasoning;
  return completion;
}

await drive(async ({ url, model, prompt, stream, tools }) => {
  const { completions } = new OpenAI({ baseURL: url, apiKey: "unused", maxRetries: 0 }).chat;
  const request = { model, tools, messages: [{ role: "user", content: prompt }] };
  const { choices, usage } = await (stream ? streamed(completions, request) : completions.create(request));
  const { message } = choices[0];
  return {
    reasoning: message.reasoning_content ?? "",
    answer: message.content ?? "",
    calls: (message.tool_calls ?? []).map(({ function: f }) => ({ name: f.name, arguments: JSON.parse(f.arguments) })),
    completion_tokens: usage?.completion_tokens,
    reasoning_tokens: usage?.completion_tokens_details.reasoning_tokens,
  };
});
