// Real agents on the mock model. It runs those that are installed; `npm run test:agents` installs all six.
import { setTimeout as sleep } from 'node:timers/promises';
import { isInstalled, startWithAgents } from '../../test/support/real-agents.ts';
import { figure, median, report, timeOf } from '../measure.ts';
import { residentMb, turn } from '../servers.ts';

const sessionsOf = async (whelk) => (await whelk.call('sessions_list')).sessions;

async function untilWarm(whelk) {
  while (!(await sessionsOf(whelk)).some(({ state }) => state === 'warm')) await sleep(50);
  await sleep(1500);
}

/** The floor is the agent's own part of that same turn: from the prompt's start to its end. */
async function newThread(agent) {
  await using whelk = await startWithAgents([agent], { config: { acp: { warm: 1 } }, env: { WHELK_LOG: 'debug' } });
  const totals = [];
  for (let thread = 0; thread < 5; thread++) {
    await untilWarm(whelk);
    totals.push(await timeOf(() => turn(whelk, `new-${thread}`)));
  }
  await untilWarm(whelk);
  const prompts = [...whelk.output.matchAll(/answered session\/prompt in ([\d.]+) ms/g)].map(([, ms]) => Number(ms));
  const [ms, floor] = [median(totals), median(prompts)];
  await whelk.reconfigure({ acp: { warm: 0, agents: { [agent]: { sessions_per_process: 1 } } } });
  const cold = await timeOf(() => turn(whelk, 'cold'));
  const against = `the agent's first prompt ${figure(floor, 'ms')}, cold start ${figure(cold, 'ms')}`;
  report(`New thread on ${agent}`, { whelk: figure(ms, 'ms'), against, target: '1.2 x floor', met: ms <= 1.2 * floor });
}

async function manyThreads(agent) {
  await using whelk = await startWithAgents([agent]);
  const agentsMb = async () =>
    residentMb(
      (await sessionsOf(whelk)).map(({ pid }) => pid),
      { descendants: true },
    );
  await turn(whelk, 'thread-0');
  const apart = 32 * (await agentsMb());
  for (let thread = 1; thread < 32; thread++) await turn(whelk, `thread-${thread}`);
  const shared = await agentsMb();
  const against = `32 x one thread's process ${figure(apart, 'MB')}`;
  report(`32 threads on ${agent}`, {
    whelk: figure(shared, 'MB'),
    against,
    target: 'a tenth',
    met: shared <= apart / 10,
  });
}

async function threeAtOnce(agents) {
  await using whelk = await startWithAgents(agents);
  whelk.model.on('slowly', ({ message }) => ({ text: message.split(/(?= )/), chunkDelayMs: 300 }));
  const ask = async (agent) => {
    const { answer } = await whelk.send(`slowly say only ${agent}`, { thread: agent, runtime: `acp:${agent}` });
    if (answer !== `slowly say only ${agent}`) throw new Error(`${agent} answered: ${answer}`);
  };
  let summed = 0;
  for (const agent of agents) await ask(agent);
  for (const agent of agents) summed += await timeOf(() => ask(agent));
  const ms = await timeOf(() => Promise.all(agents.map(ask)));
  report(`${agents.join(', ')} at once, no cross-talk`, {
    whelk: figure(ms, 'ms'),
    against: `in turn ${figure(summed, 'ms')}`,
    target: 'less',
    met: ms < summed,
  });
}

export default async function run() {
  const installed = ['claude', 'opencode', 'codex', 'gemini', 'qwen', 'copilot'].filter(isInstalled);
  if (installed.length < 6) console.log('Some agents are not installed, so their rows are left out.');
  for (const agent of installed) await newThread(agent);
  for (const agent of installed.filter((name) => name === 'codex' || name === 'gemini')) await manyThreads(agent);
  if (installed.length >= 3) await threeAtOnce(installed.slice(0, 3));
}
