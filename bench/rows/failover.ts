// A swap, a crash and injected failures, on agents that answer at once.
import { figure, median, report, sample, timeOf } from '../measure.ts';
import { INSTANT } from '../peers/acp-client.js';
import { startShipped, turn } from '../servers.ts';

const named = (name) => ({ ...INSTANT, args: [...INSTANT.args, name], sessions_per_process: 64 });

export default async function run() {
  await using whelk = await startShipped({
    acp: { agents: { first: named('first'), second: named('second') } },
    memory: { write_back: false },
  });
  const on = (runtime, thread, text?) => turn(whelk, thread, text, { metadata: { runtime } });
  await on('acp:second', 'warming');
  const swaps = [];
  for (let thread = 0; thread < 20; thread++) {
    await sample(10, () => on('acp:first', `swap-${thread}`));
    swaps.push(await timeOf(() => on('acp:second', `swap-${thread}`)));
  }
  report('Swap to a warm brain, with a recap', {
    whelk: figure(median(swaps), 'ms'),
    target: '500 ms',
    met: median(swaps) < 500,
  });

  const crashes = [];
  for (let round = 0; round < 10; round++) {
    await on('acp:first', 'crash');
    crashes.push(await timeOf(() => whelk.send('crash first', { thread: 'crash' })));
  }
  const slowest = Math.max(...crashes);
  report('From a crash to the failed task, slowest of 10', {
    whelk: figure(slowest, 'ms'),
    target: '2 s',
    met: slowest < 2000,
  });

  let completed = 0;
  for (let round = 0; round < 100; round++) {
    // Saving the config ends the rest of the failing brain, so that each turn meets the failure.
    await whelk.call('brains_choose', { runtime: 'acp:first', fallback: ['acp:second'] });
    const { events, status, runtime } = await whelk.follow(
      (await whelk.send('crash first', { thread: 'failover' })).id,
    );
    const attempts = events.filter(({ type }) => type === 'attempt').length;
    if (status === 'completed' && runtime === 'acp:second' && attempts === 2) completed++;
  }
  report('Injected crashes completed on the fallback', {
    whelk: `${completed} of 100`,
    target: 'all',
    met: completed === 100,
  });
}
