import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fleet, git, makeRepositories, writeProjects } from '../support/fleet.ts';
import { callTool } from '../support/mock-model.ts';
import { BRAINS, startWhelk } from '../support/whelk.ts';

test.each(BRAINS)('%s passes the check, does a run and does a loop', async (agent) => {
  await using whelk = await startWhelk();
  writeProjects(whelk, makeRepositories(whelk, ['app']), { agent, verify: 'grep -q high tide.txt' });
  const tideOn = ({ jobs }) => git(join(whelk.dir, 'repos/app'), 'show', `${jobs[0].branch}:tide.txt`);
  whelk.model.on(/Note the tide|implement/, callTool('write_file', { path: 'tide.txt', content: 'high' }));
  whelk.model.on(/^Iteration \d+: analyze/, 'CATEGORY: bugs\nTITLE: Add the tide');

  expect(await fleet(whelk, 'check')).toMatchObject({ exitCode: 0, projects: [{ problems: [] }] });
  expect(tideOn(await fleet(whelk, 'run', 'Note the tide', '--all'))).toBe('high');
  const loop = await fleet(whelk, 'loop', 'app', '--max-iter', '1');
  expect(loop.iterations).toMatchObject([{ outcome: 'committed', title: 'Add the tide' }]);
  expect(tideOn(loop)).toBe('high');
});
