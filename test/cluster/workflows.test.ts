import { expect, test } from 'vitest';
import { named, startCluster } from '../support/cluster.ts';
import { brainCalls, holdReply, is } from '../support/tools.ts';

test('when its node dies, another finishes a background run and tells the thread', async () => {
  await using cluster = await startCluster(2, { config: named({ timeouts: { lease: '3s' } }) });
  const { nodes, model } = cluster;
  const { asked } = holdReply(model, is('second'));
  model.on('restarted', 'resumed');
  const steps = [
    { id: 'a', prompt: 'first' },
    { id: 'b', prompt: 'second', depends_on: ['a'] },
  ];
  const { json, turn } = await brainCalls(nodes[0], 'run_workflow', { steps, run_in_background: true });
  await asked;
  const driver = cluster.nodeOf(model.requestsFor(is(turn.parts[0].text))[0]);
  await driver.stop('SIGKILL');

  const survivor = nodes.find((node) => node !== driver);
  expect(await survivor.call('workflows_show', { id: json.id, wait: true })).toMatchObject({
    status: 'completed',
    output: 'resumed',
  });
  expect(model.requestsFor(is('first'))).toHaveLength(1);
  await expect.poll(() => model.requestsFor(`Ticket ${json.id}`).length).toBe(1);
});
