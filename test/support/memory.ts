import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { crc32 } from 'node:zlib';

export const isExtraction = (request) => request.all.includes('You keep the long-term memory');

/** Has the mock model do write-back. `factsOf` gets each turn and the known facts, and returns facts or texts. */
export function onExtraction(model, factsOf) {
  model.on(isExtraction, (request) => {
    const { turns, known } = JSON.parse(request.message);
    const facts = turns.flatMap((turn) =>
      [factsOf(turn, known) ?? []].flat().map((fact) => ({ turn: turn.turn, ...(fact.text ? fact : { text: fact }) })),
    );
    return `\`\`\`json\n${JSON.stringify({ facts })}\n\`\`\``;
  });
}

export const memoryBlock = (request) => /<memory>\n([\s\S]*?)\n<\/memory>/.exec(request.prompt)?.[1] ?? '';

/** A word's own fixed direction, so that texts with the same words lie close together. */
function wordVector(word, dimensions) {
  let state = crc32(word) || 1;
  return Float32Array.from({ length: dimensions }, () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return state / 2 ** 31;
  });
}

/** An OpenAI-compatible embedder on loopback. `synonyms` maps words to others that they then mean. */
export async function startEmbedder({ dimensions = 64, synonyms = {} } = {}) {
  const words = new Map();
  const embedder = {
    dimensions,
    texts: [],
    /** Replaces the answer: return a status, or a promise to wait for. */
    interfere: undefined,
    vectorOf(text) {
      const sum = new Float32Array(embedder.dimensions);
      for (const word of text.toLowerCase().match(/\w{3,}/g) ?? ['empty']) {
        const key = `${synonyms[word] ?? word}/${sum.length}`;
        if (!words.has(key)) words.set(key, wordVector(key, sum.length));
        const vector = words.get(key);
        for (let at = 0; at < sum.length; at++) sum[at] += vector[at];
      }
      return sum;
    },
    [Symbol.dispose]() {
      server.closeAllConnections();
      server.close();
    },
  };
  const server = createServer(async (request, response) => {
    const { input } = await json(request);
    const status = await embedder.interfere?.(input);
    if (status) return response.writeHead(status).end('The embedder refuses');
    embedder.texts.push(...input);
    const rounded = (text) => Array.from(embedder.vectorOf(text), (value) => Math.round(value * 100));
    response.end(JSON.stringify({ data: input.map((text, index) => ({ index, embedding: rounded(text) })) }));
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const config = { provider: 'openai', model: 'words', base_url: `http://127.0.0.1:${server.address().port}/v1` };
  return Object.assign(embedder, { config });
}
