// The web entry keeps no ambient config, so a turn that a tool starts is not mistaken for a subgraph of this one.
import { Annotation, END, type LangGraphRunnableConfig, START, StateGraph } from '@langchain/langgraph/web';
import type { Call } from './reply.ts';
import type { Run } from './run.ts';

// LangChain has no other switch for these, and they would upload or print every conversation.
for (const name of Object.keys(process.env)) {
  if (/^LANG(SMITH|CHAIN)_(TRACING(_V2)?|VERBOSE)$/.test(name)) delete process.env[name];
}

const runOf = (config: LangGraphRunnableConfig): Run => config.configurable?.run;

/** Messages stay in the conversation, not in the state: the journal is the checkpoint, so no step copies history. */
const graph = new StateGraph(Annotation.Root({ calls: Annotation<Call[]> }))
  .addNode('model', async (_state, config) => ({ calls: await runOf(config).think() }))
  .addNode('tools', async ({ calls }, config) => {
    await runOf(config).act(calls);
    return { calls: [] };
  })
  .addEdge(START, 'model')
  .addConditionalEdges('model', ({ calls }) => (calls.length > 0 ? 'tools' : END), ['tools', END])
  .addEdge('tools', 'model')
  .compile();

/** Loops until the model answers without calling a tool. The run enforces the step limit. */
export async function runLoop(run: Run, signal: AbortSignal): Promise<void> {
  await graph.invoke({ calls: [] }, { configurable: { run }, signal, recursionLimit: Number.MAX_SAFE_INTEGER });
}
