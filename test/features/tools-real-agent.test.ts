import { expect, test } from 'vitest';
import { isTurnRequest, startWithAgents } from '../support/real-agents.ts';

test('a real agent calls beads_create and run_workflow over MCP, and gets a late result by ticket', async () => {
  await using whelk = await startWithAgents(['claude'], {
    config: { acp: { agents: { claude: { mcp_timeout: '2s' } } } },
  });
  const ticketed = Promise.withResolvers();
  const calls = [
    { name: 'beads_create', input: { title: 'Scrape the hull' } },
    { name: 'run_workflow', input: { steps: [{ id: 'scrape', prompt: 'Scrape away', runtime: 'native' }] } },
  ];
  whelk.model.on('Scrape away', { text: 'Barnacles gone', until: ticketed.promise });
  whelk.model.on(
    (request) => isTurnRequest(request) && request.message === 'Tend the boat',
    ({ results }) => {
      if (results.length < calls.length) return { calls: [calls[results.length]] };
      ticketed.resolve();
      return 'Waiting';
    },
  );
  const turn = await whelk.send('Tend the boat');
  expect(turn).toMatchObject({
    status: 'completed',
    runtime: 'acp:claude',
    answer: expect.stringContaining('"output":"Barnacles gone"'),
  });
  expect((await whelk.call('beads_list')).beads).toMatchObject([{ title: 'Scrape the hull' }]);
});
