import { expect, test } from 'vitest';
import { callTool } from './support/mock-model.ts';
import { startWhelk } from './support/whelk.ts';

test.each(['native', 'acp:scripted', 'acp:echo'])('%s answers', async (runtime) => {
  await using whelk = await startWhelk({ config: { agent_runtime: runtime } });
  const turn = await whelk.send('hello', { thread: 'a' });
  expect(turn, JSON.stringify(turn.error) + whelk.output).toMatchObject({
    status: 'completed',
    answer: expect.stringContaining('hello'),
  });
  expect((await whelk.send('again', { thread: 'a' })).answer).toContain('again');
  whelk.model.on('run it', callTool('shell', { command: 'echo $((6*7))' }));
  if (runtime === 'acp:scripted') expect((await whelk.send('run it')).answer).toContain('42');
});
