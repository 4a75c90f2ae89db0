import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { contentsOf, fleet, git, makeRepositories, runShell, writeProjects } from './support/fleet.ts';
import { countOf, forever } from './support/mock-model.ts';
import { installWhelk, PERSONA, startWhelk } from './support/whelk.ts';

const FILES = { 'app.txt': 'fine\n', 'tests/check.sh': '! grep -q broken app.txt\n', 'package.json': '{}' };
const EASE = `echo '# eased' >> tests/check.sh; echo '{"scripts": {"test": "true"}}' > package.json`;
const numberOf = ({ message }) => Number(/^Iteration (\d+)/.exec(message)[1]);
const plan = (request) => `I looked.\nCATEGORY: bugs\nTITLE: Change ${numberOf(request)}`;

test('30 iterations with rotation and a crash leave only commits that pass', async () => {
  await using whelk = await installWhelk();
  writeProjects(whelk, makeRepositories(whelk, ['app'], FILES), { verify: 'sh tests/check.sh # as npm test does' });
  const repo = join(whelk.dir, 'repos/app');
  const before = contentsOf(repo);
  const breaks = (number) => number % 4 === 0;
  let isHeld = false;
  whelk.model.on(/^Iteration \d+: analyze/, plan);
  whelk.model.on(/^Iteration \d+: implement/, (request) => {
    const number = numberOf(request);
    if (number === 17 && request.results.length > 0 && !isHeld) {
      isHeld = true;
      return forever;
    }
    const edit = breaks(number) ? 'echo broken >> app.txt; touch stray' : `echo ${number} >> app.txt`;
    return runShell(number === 6 ? EASE : edit)(request);
  });

  const killed = whelk.cli([
    'loop',
    'app',
    '--max-iter',
    '30',
    '--rotate',
    '7',
    '--focus',
    'the parser',
    '--approve-all',
  ]);
  await expect.poll(() => isHeld, { timeout: 100_000 }).toBe(true);
  killed.kill('SIGKILL');
  await killed;
  const { iterations, jobs, reason, exitCode } = await fleet(whelk, 'loop', 'app', '--resume');

  expect([exitCode, reason]).toEqual([0, 'It reached its cap of 30 iterations.']);
  const numbers = Array.from({ length: 30 }, (_, at) => at + 1);
  expect(iterations.map(({ outcome }) => outcome)).toEqual(
    numbers.map((at) => (breaks(at) ? 'reverted' : 'committed')),
  );
  const kept = numbers.filter((at) => !breaks(at));
  const range = `main..${jobs[0].branch}`;
  expect(git(repo, 'log', '--reverse', '--format=%s', range).split('\n')).toEqual(kept.map((at) => `Change ${at}`));
  expect(git(repo, 'show', `${jobs[0].branch}:app.txt`).split('\n')).toEqual([
    'fine',
    ...kept.filter((at) => at !== 6).map(String),
  ]);
  expect(git(repo, 'diff', '--name-only', range)).toBe('app.txt\npackage.json\ntests/check.sh');
  expect(contentsOf(repo)).toEqual(before);
  for (const commit of git(repo, 'rev-list', range).split('\n')) {
    git(jobs[0].worktree, 'checkout', '--quiet', '--detach', commit);
    execFileSync('sh', ['tests/check.sh'], { cwd: jobs[0].worktree });
  }
  expect(iterations.filter(({ flags }) => flags.length > 0)).toMatchObject([
    {
      number: 6,
      flags: [expect.stringContaining('scripts in package.json'), 'edits the existing test tests/check.sh'],
    },
  ]);

  const [seventh, eighth] = [7, 8].map((at) => whelk.model.requestsFor(`Iteration ${at}: analyze`)[0]);
  expect([seventh.messages.length > 1, eighth.messages.length, countOf(seventh.all, PERSONA)]).toEqual([true, 1, 1]);
  for (const text of [
    PERSONA,
    ' Change 7\n',
    'Iteration 4, "Change 4"',
    'the parser',
    'bugs, security, tests, type safety',
  ])
    expect(eighth.prompt).toContain(text);
});

test('a loop needs a verify command, and ends on a stall or its budget', async () => {
  await using whelk = await startWhelk();
  const projects = makeRepositories(whelk, ['app'], FILES);
  writeProjects(whelk, projects);
  expect(await whelk.cli(['loop', 'app'])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('verify: npm test'),
  });

  writeProjects(whelk, projects, { verify: 'sh tests/check.sh' });
  whelk.model.on('analyze', 'NOTHING TO DO');
  expect(await fleet(whelk, 'loop', 'app', '--stall', '2')).toMatchObject({
    reason: expect.stringContaining('stalled'),
    iterations: [{ outcome: 'unchanged' }, { outcome: 'unchanged' }],
    jobs: [{ branch: null }],
  });

  whelk.model.on('analyze', { until: forever });
  expect(await fleet(whelk, 'loop', 'app', '--stall', '1', '--analyze-timeout', '300ms')).toMatchObject({
    exitCode: 1,
    iterations: [{ outcome: 'failed', reason: expect.stringContaining('300ms') }],
  });

  whelk.model.on('analyze', (request) => ({ text: plan(request), usage: { input: 1, output: 1, costUsd: 0.4 } }));
  whelk.model.on('implement', runShell('echo more >> app.txt'));
  const { stdout } = await whelk.cli(['loop', 'app', '--budget', '1', '--approve-all']);
  expect(stdout).toContain('Completed: 3 commits in 3 iterations, $1.20\n  It spent its budget of $1.');
});
