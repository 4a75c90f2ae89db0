import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { query } from '../support/postgres.ts';
import { TOKEN } from '../support/whelk.ts';

/** For a longer run: `CHAOS_FAULTS=40 CHAOS_SEED=7 npx vitest run chaos`. */
const FAULTS = Number(process.env.CHAOS_FAULTS ?? 4);
const SEED = Number(process.env.CHAOS_SEED ?? 1);
const LEASE_MS = 1500;
const THREADS = ['a', 'b', 'c', 'd', 'e', 'f'];

const dice = fc.sample(fc.noBias(fc.nat()), { seed: SEED, numRuns: 10_000 });
const roll = (sides) => dice[dice.push(dice.shift()) - 1] % sides;

async function freeze(node, ms) {
  node.process.kill('SIGSTOP');
  await sleep(ms);
  node.process.kill('SIGCONT');
}

/** Each outlasts the lease or not, by the roll of the dice. */
const faults = [
  async (node) => {
    await node.stop('SIGKILL');
    await sleep(roll(2 * LEASE_MS));
    await node.start();
  },
  (node) => freeze(node, LEASE_MS * 1.5 + roll(LEASE_MS)),
  (node) => freeze(node, roll(LEASE_MS)),
  (node) => node.restart('SIGTERM'),
];

/** As a client behind a load balancer: the same message to one node after another, until one acknowledges it. */
async function deliver(nodes, contextId, text) {
  const message = { messageId: text, contextId, role: 'ROLE_USER', parts: [{ text }] };
  while (true) {
    const { task } = await fetch(`${nodes[roll(nodes.length)].url}/a2a/rest/message:send`, {
      method: 'POST',
      headers: { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' },
      body: JSON.stringify({ message, configuration: { returnImmediately: true } }),
      signal: AbortSignal.timeout(LEASE_MS),
    })
      .then((response) => response.json())
      .catch(() => ({}));
    await sleep(50 + roll(300));
    if (task) return task.id;
  }
}

test('with nodes killed and frozen at random, no message is lost or reordered, and no slot fires twice', {
  timeout: 120_000 + FAULTS * 20_000,
}, async () => {
  await using cluster = await startCluster(3, {
    config: {
      agent_runtime: 'native',
      timeouts: { lease: `${LEASE_MS}ms` },
      schedules: [{ id: 'tick', when: '* * * * * *', prompt: 'tick' }],
    },
  });
  const { nodes, model, database } = cluster;
  const log = [];
  model.on(/^\w-\d+$/, async ({ message }) => {
    log.push(`start ${message}`);
    await sleep(roll(150));
    log.push(`end ${message}`);
    return `got ${message}`;
  });

  let isOver = false;
  const senders = THREADS.map(async (thread) => {
    const acknowledged = [];
    while (!isOver) acknowledged.push(await deliver(nodes, thread, `${thread}-${acknowledged.length}`));
    return acknowledged;
  });
  await vi.waitUntil(() => log.length > 20, { timeout: 60_000 });
  for (let count = 0; count < FAULTS; count++) await faults[count % faults.length](nodes[roll(nodes.length)]);
  isOver = true;
  const acknowledged = await Promise.all(senders);
  const open = "select id, status, node from turns where finished_at is null and thread_key ~ '^.$'";
  await expect.poll(() => query(database, open)).toEqual([]);

  for (const [index, thread] of THREADS.entries()) {
    const turns = await query(database, 'select * from turns where thread_key = $1 order by seq', [thread]);
    expect(turns.map(({ id }) => id)).toEqual(acknowledged[index]);
    for (const [place, turn] of turns.entries()) {
      if (turn.status === 'completed') expect(turn.answer).toBe(`got ${turn.message_id}`);
      else expect(JSON.parse(turn.error).code).toMatch(/^(interrupted|storage)$/);
      expect(Number(turn.started_at)).toBeGreaterThanOrEqual(Number(turns[place - 1]?.finished_at ?? 0));
      expect(log.filter((line) => line === `start ${turn.message_id}`).length).toBeLessThanOrEqual(1);
    }
    // As the model saw it: each completed turn ran whole, and after the one before.
    const completed = turns.filter(({ status }) => status === 'completed').map(({ message_id }) => message_id);
    expect(completed.length).toBeGreaterThan(turns.length / 2);
    expect(log.filter((line) => completed.includes(line.split(' ')[1]))).toEqual(
      completed.flatMap((text) => [`start ${text}`, `end ${text}`]),
    );
  }

  const asked = model.requestsFor(/tick/).length;
  const ticks = await query(database, "select id from turns where thread_key !~ '^.$'");
  const { runs } = await vi.waitFor(() => nodes[0].call('schedules_get', { id: 'tick', runs: 10_000 }), {
    timeout: 60_000,
  });
  const fired = runs.filter(({ status }) => status !== 'skipped' && status !== 'missed');
  expect(new Set(runs.map(({ slot }) => slot)).size).toBe(runs.length);
  expect(asked).toBeGreaterThan(0);
  expect(asked).toBeLessThanOrEqual(ticks.length);
  expect(ticks.length).toBeLessThanOrEqual(fired.length);
  if (process.env.CHAOS_FAULTS) {
    console.log(await query(database, "select status, count(*) from turns where thread_key ~ '^.$' group by 1"));
    console.log(`${fired.length} slots fired`);
  }
});
