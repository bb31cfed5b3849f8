// Prints what OpenAI's Node SDK gathers from a stream: the last snapshot of each item, and the final response.
// usage: node accumulate.cjs BASE_URL < REQUEST_JSON
const fs = require("node:fs");
const { OpenAI } = require("openai");

async function main() {
  const client = new OpenAI({ baseURL: process.argv[2], apiKey: "none", maxRetries: 0 });
  const stream = client.responses.stream(JSON.parse(fs.readFileSync(0, "utf8")));
  const snapshots = new Map();
  for (const type of ["response.output_text.delta", "response.function_call_arguments.delta"]) {
    stream.on(type, (event) => snapshots.set(event.output_index, event.snapshot));
  }
  const response = await stream.finalResponse();
  console.log(JSON.stringify({ response, snapshots: [...snapshots] }));
}

main();
