// The Vercel AI SDK's OpenAI-compatible provider.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, jsonSchema, streamText } from "ai";
import { drive } from "./driver.mjs";

async function streamed(request) {
  // A stream's errors go to a callback; nothing is thrown.
  const errors = [];
  const result = streamText({ ...request, onError: ({ error }) => errors.push(error) });
  await result.consumeStream({ onError: (error) => errors.push(error) });
  if (errors.length > 0) throw errors[0];
  return result;
}

await drive(async ({ url, model, prompt, stream, tools }) => {
  const provider = createOpenAICompatible({ name: "thinkwire", baseURL: url, apiKey: "unused", includeUsage: true });
  const request = {
    model: provider(model),
    prompt,
    maxRetries: 0,
    tools: Object.fromEntries(tools.map(({ function: f }) => [f.name, { inputSchema: jsonSchema(f.parameters) }])),
  };
  const result = await (stream ? streamed(request) : generateText(request));
  const usage = await result.usage;
  return {
    reasoning: (await result.reasoningText) ?? "",
    answer: await result.text,
    calls: (await result.toolCalls).map((call) => ({ name: call.toolName, arguments: call.input })),
    completion_tokens: usage.outputTokens,
    reasoning_tokens: usage.outputTokenDetails.reasoningTokens,
  };
});
