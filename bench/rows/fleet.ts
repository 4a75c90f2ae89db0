// The whole of `whelk run`, with no server, over 90 repositories. Each agent edits a file and takes a fixed time; every
// third is an ACP agent, whose own start counts against Whelk. npm run bench -- fleet [SECONDS]
import { setTimeout as sleep } from 'node:timers/promises';
import { fleet, makeRepositories, runShell, shellAgent, writeProjects } from '../../test/support/fleet.ts';
import { installWhelk } from '../../test/support/whelk.ts';
import { figure, report, timeOf } from '../measure.ts';

const PROJECTS = 90;
const CONCURRENCY = 5;
const TARGET = 1.15;

export default async function run(args) {
  const seconds = Number(args.find((arg) => Number(arg) > 0) ?? 3);
  const plain = shellAgent(`sleep ${seconds}; echo done > result; echo Done`);
  await using whelk = await installWhelk({ config: { operator_mcp: { tools: [] }, acp: { agents: { plain } } } });
  whelk.model.on('Work', async (request) => {
    if (request.results.length === 0) await sleep(seconds * 1000);
    return runShell('echo done > result')(request);
  });
  const names = Array.from({ length: PROJECTS }, (_, at) => `r${at}`);
  const projects = makeRepositories(whelk, names).map((each, at) => ({
    ...each,
    agent: at % 3 ? 'plain' : 'scripted',
  }));
  writeProjects(whelk, projects, { max_concurrent: CONCURRENCY, verify: 'test -f result' });
  const ms = await timeOf(async () => {
    const { exitCode, stderr } = await fleet(whelk, 'run', 'Work', '--all', '--approve-all');
    if (exitCode !== 0) throw new Error(stderr);
  });
  const ideal = Math.ceil(PROJECTS / CONCURRENCY) * seconds;
  report(`Fleet run, ${PROJECTS} repositories, ${CONCURRENCY} at once, ${seconds} s each`, {
    whelk: figure(ms / 1000, 's'),
    against: `ideal ${figure(ideal, 's')}, so ${figure(ms / 1000 / ideal)} x`,
    target: `${TARGET} x`,
    met: ms / 1000 <= TARGET * ideal,
  });
}
