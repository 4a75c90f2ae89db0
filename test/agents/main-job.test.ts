import { expect, test } from 'vitest';
import { a2aClient, answerOf } from '../support/a2a.ts';
import { callTool, countOf } from '../support/mock-model.ts';
import { isTurnRequest, startWithAgents } from '../support/real-agents.ts';
import { PERSONA } from '../support/whelk.ts';

test('two real agents hold a conversation over A2A and share a memory; only agent_runtime changes', async () => {
  await using whelk = await startWithAgents(['claude', 'opencode'], {
    config: { operator_mcp: { tools: ['memory_*'] } },
  });
  const a2a = await a2aClient(whelk);
  const lastRequest = (message) => whelk.model.requestsFor(message).filter(isTurnRequest).at(-1);

  async function teach(runtime, fact) {
    whelk.model.on(`remember, ${runtime}`, callTool('memory_ingest', { content: fact }));
    const first = await a2a.send(`hello, ${runtime}`);
    expect(answerOf(first)).toBe(`You said: hello, ${runtime}`);
    const sessions = async () =>
      (await whelk.call('sessions_list')).sessions.filter(({ thread }) => thread === first.contextId);
    const [session] = await sessions();
    const second = await a2a.send(`remember, ${runtime}`, { contextId: first.contextId });
    expect(second.metadata.evidence).toMatchObject({ llm_backend: runtime, status: 'complete' });
    expect(answerOf(second)).toContain('stored');
    expect(await sessions()).toMatchObject([{ id: session.id, pid: session.pid }]);
    const { all } = lastRequest(`remember, ${runtime}`);
    expect(countOf(all, PERSONA)).toBe(1);
    expect(all).toContain(`You said: hello, ${runtime}`);
    expect(all).not.toContain('<recap>\n');
  }

  async function expectRecall(runtime, question, fact) {
    await whelk.reconfigure({ agent_runtime: runtime });
    expect((await a2a.send(question)).metadata.evidence.llm_backend).toBe(runtime);
    expect(lastRequest(question).prompt).toContain(fact);
  }

  await teach('acp:claude', 'The harbour gate code is 4417');
  await expectRecall('acp:opencode', 'What is the harbour gate code?', '4417');
  await teach('acp:opencode', 'The lighthouse keeper is called Marram');
  await expectRecall('acp:claude', 'What is the lighthouse keeper called?', 'Marram');
});
