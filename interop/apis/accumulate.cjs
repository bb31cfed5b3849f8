// Prints the response that OpenAI's Node SDK gathers from a stream.
// usage: node accumulate.cjs BASE_URL REQUEST_JSON
const assert = require("node:assert");
const { OpenAI } = require("openai");

async function main() {
  const [baseURL, request] = process.argv.slice(2);
  const stream = new OpenAI({ baseURL, apiKey: "none", maxRetries: 0 }).responses.stream(JSON.parse(request));
  let gathered = "";
  stream.on("response.output_text.delta", (event) => (gathered = event.snapshot));
  stream.on("response.output_text.done", (event) => assert.strictEqual(gathered, event.text));
  console.log(JSON.stringify(await stream.finalResponse()));
}

main();
