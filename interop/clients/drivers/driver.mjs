// The loop of the Node.js drivers.
import { json } from "node:stream/consumers";

export async function drive(ask) {
  const results = [];
  for (const job of await json(process.stdin)) {
    results.push(await ask(job).catch((error) => ({ error: error.message })));
  }
  console.log(JSON.stringify(results));
}
