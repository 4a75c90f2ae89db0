import { afterAll, beforeAll, expect, test } from 'vitest';
import { a2aClient, startReceiver } from '../support/a2a.ts';
import { startWhelk, type TestWhelk, TOKEN } from '../support/whelk.ts';

const [TRACE, CALLERS_SPAN] = ['4bf92f3577b34da6a3ce929d0e0e4736', '00f067aa0ba902b7'];

let whelk: TestWhelk;
let collector: Awaited<ReturnType<typeof startReceiver>>;

beforeAll(async () => {
  collector = await startReceiver();
  whelk = await startWhelk({
    config: {
      agent_runtime: 'native',
      telemetry: { otlp_endpoint: collector.url },
      callers: { guest: { token: 'guest-token', tools: ['list_schedules'] } },
    },
  });
  whelk.model.on('priced', ({ results }) => ({
    ...(results.length > 0 ? { text: 'done' } : { calls: [{ name: 'list_schedules' }] }),
    usage: { input: 1000, output: 50, costUsd: 0.25 },
  }));
  const headers = { traceparent: `00-${TRACE}-${CALLERS_SPAN}-01` };
  await (await a2aClient(whelk, { token: 'guest-token', headers })).send('priced');
  await whelk.send('free', { thread: 'chat' });
  await whelk.send('hush', { incognito: true });
});
afterAll(() => Promise.all([whelk.close(), collector.close()]));

test('whelk usage sums by day, brain and caller, and does not take unknown for zero', async () => {
  const { stdout } = await whelk.cli(['usage']);
  expect(stdout).toMatch(/\d{4}-\d\d-\d\d +native +guest +1 +2,000 +100 +\$0\.50\n/);
  expect(stdout).toMatch(/native +operator +2 +20 +10 +unknown\n/);
  expect(stdout).toMatch(/total +3 +2,020 +110 +\$0\.50 or more$/);
});

test('trajectories export as JSONL with their evidence, without incognito threads', async () => {
  const exported = async (...args) =>
    (await whelk.cli(['trajectories', ...args])).stdout.split('\n').map((line) => JSON.parse(line));
  expect(await exported('--since', '1h')).toMatchObject([
    {
      caller: 'guest',
      evidence: { token_cost: 0.5 },
      events: expect.arrayContaining([expect.objectContaining({ type: 'tool' })]),
    },
    { message: [{ text: 'free' }], evidence: { token_cost: null, status: 'complete' } },
  ]);
  expect(await exported('--thread', 'chat')).toHaveLength(1);
  const { next } = await whelk.call('trajectories_list', { limit: 1 });
  expect(await whelk.call('trajectories_list', { cursor: next })).toMatchObject({
    trajectories: [{ answer: 'You said: free' }],
    next: null,
  });
});

test('/metrics is for the operator, and counts from the start', async () => {
  const scrape = (token) => fetch(`${whelk.url}/metrics`, { headers: { authorization: `Bearer ${token}` } });
  expect((await scrape('guest-token')).status).toBe(403);
  const text = await (await scrape(TOKEN)).text();
  expect(text).toContain('whelk_turns_total{brain="native",caller="guest",source="a2a",status="completed"} 1');
  expect(text).toContain('whelk_cost_usd_total{brain="native",caller="guest"} 0.5');
  expect(text).toContain('whelk_turn_seconds_count{brain="native"} 3');
  expect(text).toContain('process_resident_memory_bytes');
});

test("spans continue the caller's trace, and hold no text", async () => {
  const all = () => collector.bodies('/v1/traces').flatMap(({ resourceSpans }) => resourceSpans[0].scopeSpans[0].spans);
  const traced = () => all().filter(({ traceId }) => traceId === TRACE);
  await expect.poll(traced).toHaveLength(3);
  const [tool, attempt, turn] = traced();
  expect(turn).toMatchObject({ name: 'invoke_agent whelk', parentSpanId: CALLERS_SPAN });
  expect(attempt).toMatchObject({ name: 'attempt native', parentSpanId: turn.spanId });
  expect(tool).toMatchObject({ name: 'execute_tool list_schedules', parentSpanId: attempt.spanId });
  expect(JSON.stringify(all())).not.toContain('priced');
});

test('the audit trail keeps refusals, pages without gaps, and holds nothing that memory must forget', async () => {
  await expect(whelk.as('guest-token').call('callers_list')).rejects.toMatchObject({ code: 'forbidden' });
  await whelk.call('memory_ingest', { content: 'The safe is behind the painting.' });
  const { entries } = await whelk.call('audit_list');
  expect(entries.slice(0, 2)).toMatchObject([
    { name: 'memory_ingest', status: 'completed', input: null },
    { name: 'callers_list', status: 'refused', caller: 'guest', actor: 'api' },
  ]);
  const first = await whelk.call('audit_list', { limit: 3 });
  expect([...first.entries, ...(await whelk.call('audit_list', { cursor: first.next })).entries]).toEqual(entries);
  expect((await whelk.cli(['audit', '--caller', 'guest', '--kind', 'call'])).stdout).toMatch(
    /guest +native +completed +list_schedules/,
  );
});

test('write-back is charged to the caller whose turns it learns from', async () => {
  const spent = async () => (await whelk.call('budgets_status')).budgets.find(({ id }) => id === 'guest').spent.turns;
  await whelk.reconfigure({ memory: { write_back: true, quiet: '1h' } });
  whelk.model.on(/^\{"known"/, '{"facts": []}');
  await (await a2aClient(whelk, { token: 'guest-token' })).send('I keep my boat in Whitby.');
  const before = await spent();
  await whelk.call('memory_learn');
  expect(await spent()).toBe(before + 1);
  expect((await whelk.call('usage_report', { caller: 'guest', by: ['source'] })).rows).toMatchObject([
    { source: 'a2a' },
    { source: 'memory', turns: 1 },
  ]);
});

test("the installation's budget binds everyone, at once, and counts what was spent before it was set", async () => {
  await whelk.reconfigure({ budgets: { daily_usd: 0.5 } });
  await expect(whelk.send('more')).rejects.toThrow('this installation is used up: $0.5 of $0.5 (daily_usd)');
  await whelk.reconfigure({ budgets: { daily_usd: 'unlimited' } });
  expect(await whelk.send('more')).toMatchObject({ status: 'completed' });
});
