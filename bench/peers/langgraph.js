// The floor of the native brain: a Fastify route and a bare LangGraph loop, with its history in memory.
// Usage: langgraph.js MODEL_URL
import { END, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { ChatOpenAICompletions } from '@langchain/openai';
import Fastify from 'fastify';

const configuration = { baseURL: `${process.argv[2]}/v1` };
const model = new ChatOpenAICompletions({ model: 'instant', apiKey: 'none', configuration });

// Not `invoke` with `streaming: true`, which downloads a tokenizer.
async function think({ messages }) {
  const chunks = await Array.fromAsync(await model.stream(messages));
  return { messages: [chunks.reduce((reply, chunk) => reply.concat(chunk))] };
}

const graph = new StateGraph(MessagesAnnotation)
  .addNode('model', think)
  .addNode('tools', new ToolNode([]))
  .addEdge(START, 'model')
  .addConditionalEdges('model', toolsCondition, ['tools', END])
  .addEdge('tools', 'model')
  .compile();

const histories = new Map();
const http = Fastify().post('/a2a', async ({ body }) => {
  const { contextId, parts } = body.params.message;
  const earlier = histories.get(contextId) ?? [];
  const { messages } = await graph.invoke({ messages: [...earlier, { role: 'user', content: parts[0].text }] });
  histories.set(contextId, messages);
  return { state: 'TASK_STATE_COMPLETED', text: messages.at(-1).text };
});
console.log(`listening on ${await http.listen({ host: '127.0.0.1', port: 0 })}`);
