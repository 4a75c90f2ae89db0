import { expect, test } from 'vitest';
import { startAt } from '../support/clock.ts';

const iso = (time) => new Date(time).toISOString().slice(0, 16);
const config = { agent_runtime: 'acp:echo', timezone: 'Europe/Berlin', scheduler: { catch_up_gap: '50ms' } };

async function history(whelk, id) {
  const { runs } = await whelk.call('schedules_get', { id });
  return runs.toReversed().map(({ slot, slots, status }) => `${iso(slot)} ${status}${slots > 1 ? ` ×${slots}` : ''}`);
}

test('both clock changes, either day field, far-future times and a new day for budgets', async () => {
  await using whelk = await startAt('2031-03-29T12:00Z', { config });
  const create = (id, when, more) => whelk.call('schedules_create', { id, when, prompt: id, ...more });
  const reaches = async (time, id, expected) => {
    whelk.setClock(time);
    await expect.poll(async () => (await history(whelk, id)).at(-1)).toBe(expected ?? `${time.slice(0, 16)} completed`);
  };
  await create('far', '2131-01-01T00:00');
  await create('night', '30 2 * * *', { budgets: { daily_turns: 1 } });
  const { next } = await create('either', '0 0 1 * 1');
  expect(next.map(iso)).toEqual([
    '2031-03-30T22:00',
    '2031-03-31T22:00',
    '2031-04-06T22:00',
    '2031-04-13T22:00',
    '2031-04-20T22:00',
  ]);

  // In spring there is no 02:30, so it runs as the clocks jump.
  await reaches('2031-03-30T01:00Z', 'night');
  expect(await whelk.call('schedules_run', { id: 'night', wait: true })).toMatchObject({ status: 'skipped' });
  await reaches('2031-03-30T22:00Z', 'either');
  await reaches('2031-03-31T00:30Z', 'night');
  await reaches('2031-03-31T22:00Z', 'either');
  for (const id of ['night', 'either']) await whelk.call('schedules_delete', { id });

  // In autumn 02:30 comes twice. A time of day runs once, and an interval keeps its pace.
  whelk.setClock('2031-10-26T00:15Z');
  await create('night', '30 2 * * *');
  await create('pace', '*/30 * * * *');
  for (const time of ['00:30', '01:00', '01:30', '02:00']) await reaches(`2031-10-26T${time}Z`, 'pace');
  expect(await history(whelk, 'pace')).toHaveLength(4);
  expect(await history(whelk, 'night')).toEqual(['2031-10-26T00:30 completed']);

  // A clock that is set back repeats nothing.
  whelk.setClock('2031-10-26T00:29:59Z');
  await create('marker', '2031-10-26T01:00Z');
  await reaches('2031-10-26T01:00Z', 'marker');
  expect(await history(whelk, 'pace')).toHaveLength(4);

  expect(await history(whelk, 'far')).toEqual([]);
  await reaches('2130-12-31T23:00Z', 'far');
  expect(await whelk.call('schedules_get', { id: 'far' })).toMatchObject({ status: 'finished', next: [] });
});

test('after three days of downtime, 20 jobs each make up at most one run, one after another', async () => {
  const schedules = Array.from({ length: 20 }, (_, job) => ({
    id: `job-${job}`,
    when: `${job} * * * *`,
    prompt: 'hello',
    missed: job % 2 === 0 ? 'once' : 'skip',
  }));
  await using whelk = await startAt('2031-05-01T12:30Z', {
    config: { ...config, schedules, scheduler: { catch_up_gap: '10s' } },
  });
  await whelk.stop();
  whelk.setClock('2031-05-04T12:30Z');
  await whelk.start();
  const madeUp = async () =>
    (await whelk.call('schedules_list')).schedules.filter(({ lastRun }) => lastRun?.status === 'completed');
  await expect.poll(async () => (await madeUp()).length).toBeGreaterThan(0);
  whelk.setClock('2031-05-04T12:31Z');
  await expect.poll(async () => (await madeUp()).length).toBeGreaterThan(4);
  whelk.setClock('2031-05-04T12:32Z');
  await expect.poll(madeUp).toHaveLength(10);
  const starts = (await madeUp()).map(({ lastRun }) => lastRun.at);
  expect(Math.max(...starts) - Math.min(...starts)).toBeGreaterThanOrEqual(90_000);
  for (const [job, { id, missed }] of schedules.entries()) {
    const minute = String(job).padStart(2, '0');
    const first = `2031-05-01T13:${minute} missed`;
    expect(await history(whelk, id)).toEqual(
      missed === 'skip' ? [`${first} ×72`] : [`${first} ×71`, `2031-05-04T12:${minute} completed`],
    );
  }
});
