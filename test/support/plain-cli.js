// A plain command for `mode: oneshot`. It puts its prompt, from its argument or else stdin, to the mock model.
// Usage: plain-cli.js MODEL_URL [PROMPT]
import { text } from 'node:stream/consumers';

const [url, content = await text(process.stdin)] = process.argv.slice(2);
const body = JSON.stringify({ model: 'plain', messages: [{ role: 'user', content }] });
const response = await fetch(`${url}/v1/chat/completions`, { method: 'POST', body });
if (response.ok) console.log((await response.json()).choices[0].message.content);
else {
  console.error(`API Error: ${response.status}`);
  process.exit(1);
}
