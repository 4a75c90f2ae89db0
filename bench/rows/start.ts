// Start-up, idle memory and the command line.
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { BIN } from '../../test/support/whelk.ts';
import { figure, median, report, sample } from '../measure.ts';
import { http, installShipped, residentMb, startPeer } from '../servers.ts';

/** acpx is not run here. This is its warm `prompt`, measured on a machine of the same size. */
const ACPX_MS = 1500;

async function measure({ url, process: { pid } }, startedAt) {
  await http(`${url}/.well-known/agent-card.json`);
  const ms = performance.now() - startedAt;
  await sleep(1500);
  return { ms, mb: residentMb([pid]) };
}

export default async function run() {
  await using whelk = await installShipped({ agent_runtime: 'native' });
  const samples = { whelk: [], bare: [], 'sdk-glue': [] };
  for (let round = 0; round < 7; round++) {
    const startedAt = performance.now();
    samples.whelk.push(await measure(await whelk.start(), startedAt));
    await whelk.stop();
    for (const name of ['bare', 'sdk-glue']) {
      await using peer = await startPeer(name);
      samples[name].push(await measure(peer, peer.startedAt));
    }
  }
  for (const [name, unit, factor] of [
    ['Start to card', 'ms', 2],
    ['Idle memory, before any brain runs', 'MB', 1.6],
  ]) {
    const [ours, floor, glue] = Object.values(samples).map((all) =>
      median(all.map((each) => each[unit.toLowerCase()])),
    );
    const against = `SDK glue ${figure(glue, unit)}, floor ${figure(floor, unit)}`;
    report(name, { whelk: figure(ours, unit), against, target: `${factor} x floor`, met: ours <= factor * floor });
  }

  await whelk.start('--brain', 'acp:instant');
  const node = (...args) =>
    sample(20, () => execFileSync(process.execPath, args, { cwd: whelk.dir, env: whelk.env }), 3);
  const [send, floor] = [median(await node(BIN, 'send', 'hello', '--thread', 'cli')), median(await node('-e', '0'))];
  const against = `floor ${figure(floor, 'ms')}; acpx ${figure(ACPX_MS, 'ms')}, not from this run`;
  report('whelk send, warm', {
    whelk: figure(send, 'ms'),
    against,
    target: 'a fifth of acpx',
    met: send <= ACPX_MS / 5,
  });
}
