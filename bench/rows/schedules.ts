// What idle schedules cost, and how late a slot starts: npm run bench -- schedules [COUNT]
import { setTimeout as sleep } from 'node:timers/promises';
import { metricOf } from '../../test/support/metrics.ts';
import { startWhelk } from '../../test/support/whelk.ts';
import { figure, median, report, sample, timeOf } from '../measure.ts';

const IDLE_MS = 15_000;
const ZONES = ['UTC', 'Europe/Berlin', 'America/New_York', 'Asia/Tokyo'];
const config = { agent_runtime: 'acp:echo', budgets: { per_schedule: { daily_turns: 'unlimited' } } };

/** All differ, and none comes within months. */
function idleSchedule(index) {
  const month = ((new Date().getMonth() + 6) % 12) + 1;
  const when = `${index % 60} ${Math.floor(index / 60) % 24} ${(Math.floor(index / 1440) % 28) + 1} ${month} *`;
  return { id: `idle-${index}`, when, timezone: ZONES[index % ZONES.length], prompt: 'Look around.' };
}

/** Taken in turns, so that a busy moment hits each alike. */
async function startUps(installations) {
  const samples = installations.map(() => []);
  for (let round = 0; round < 5; round++) {
    for (const [index, whelk] of installations.entries()) {
      await whelk.stop();
      samples[index].push(await timeOf(() => whelk.start()));
    }
  }
  return samples.map(median);
}

async function idleShare(whelk) {
  const cpuSeconds = () => metricOf(whelk, 'process_cpu_seconds_total');
  await cpuSeconds();
  await sleep(2000);
  const before = await cpuSeconds();
  await sleep(IDLE_MS);
  return (100 * 1000 * ((await cpuSeconds()) - before)) / IDLE_MS;
}

export default async function run(args) {
  const count = Number(args.find((arg) => /^\d+$/.test(arg)) ?? 10_000);
  await using none = await startWhelk({ config });
  await using many = await startWhelk({ config });
  const creating = await timeOf(async () => {
    for (let from = 0; from < count; from += 50) {
      const batch = Array.from({ length: Math.min(50, count - from) }, (_, index) => idleSchedule(from + index));
      await Promise.all(batch.map((schedule) => many.call('schedules_create', schedule)));
    }
  });
  const name = `${count.toLocaleString('en')} idle schedules`;
  report('Creating schedules, 50 at a time', { whelk: figure((1000 * count) / creating, '/s') });

  const [plain, loaded] = await startUps([none, many]);
  const added = { whelk: figure(loaded - plain, 'ms'), against: `${figure(plain, 'ms')} with none` };
  report(`${name}: added to start-up`, { ...added, target: 'under 200 ms', met: loaded - plain < 200 });

  const [floor, share] = await Promise.all([idleShare(none), idleShare(many)]);
  const cpu = { whelk: figure(share, '%'), against: `${figure(floor, '%')} with none` };
  report(`${name}: the server's share of a core`, { ...cpu, target: 'under 1%', met: share < 1 });
  report(`${name}: listing 200`, { whelk: figure(median(await sample(20, () => many.call('schedules_list'))), 'ms') });

  await many.call('schedules_create', { id: 'tick', when: '* * * * * *', prompt: 'tick' });
  await sleep(7000);
  const { runs } = await many.call('schedules_get', { id: 'tick' });
  report(`${name}: from a slot to its claim, p50`, {
    whelk: figure(median(runs.map(({ slot, startedAt }) => startedAt - slot)), 'ms'),
  });

  const inConfig = Math.round(count / 10);
  await using written = await startWhelk({
    config: { ...config, schedules: Array.from({ length: inConfig }, (_, index) => idleSchedule(index)) },
  });
  const [again, parsed] = await startUps([none, written]);
  report(`${inConfig.toLocaleString('en')} schedules in the config file: added to start-up`, {
    whelk: figure(parsed - again, 'ms'),
  });
}
