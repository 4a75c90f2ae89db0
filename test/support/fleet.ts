import { execFileSync } from 'node:child_process';
import { cpSync, lstatSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';

export function git(cwd, ...args) {
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null', GIT_OPTIONAL_LOCKS: '0' };
  const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@localhost'];
  return execFileSync('git', [...identity, ...args], { cwd, env, encoding: 'utf8' }).trimEnd();
}

/** Makes a repository with one commit for each name, under `repos/`, and returns their entries for a projects file. */
export function makeRepositories(whelk, names, files = { 'README.md': 'Hello\n' }) {
  const [first, ...rest] = names.map((name) => join(whelk.dir, 'repos', name));
  for (const [path, text] of Object.entries(files)) whelk.write(join('repos', names[0], path), text);
  git(first, 'init', '--quiet', '--initial-branch=main', '--template=');
  git(first, 'add', '--all');
  git(first, 'commit', '--quiet', '--message=Start');
  for (const path of rest) cpSync(first, path, { recursive: true });
  return names.map((name) => ({ name, path: `repos/${name}` }));
}

export const writeProjects = (whelk, projects, defaults = {}) =>
  whelk.write('projects.yaml', stringify({ defaults, projects }));

/** Every file of a checkout with its bytes and mode. Of `.git`, all but the objects, branches and worktrees that a run adds. */
export function contentsOf(path) {
  const added = /^\.git\/(objects|worktrees|(logs\/)?refs\/heads\/whelk|packed-refs)/;
  const files = readdirSync(path, { recursive: true }).filter(
    (name) => !added.test(name) && lstatSync(join(path, name)).isFile(),
  );
  return files.sort().map((name) => [name, lstatSync(join(path, name)).mode, readFileSync(join(path, name), 'latin1')]);
}

/** An agent that is one shell command. It gets the prompt on stdin. */
export const shellAgent = (script) => ({ command: '/bin/sh', args: ['-c', script], mode: 'oneshot' });

/** A responder for the scripted agent, which runs a command and then answers. */
export const runShell =
  (command, answer = 'Done.') =>
  (request) =>
    request.results.length > 0 ? answer : { calls: [{ name: 'shell', input: { command } }] };

export const projectOf = (request) => /The project "(.*?)" is in/.exec(request.all)?.[1];

/** Runs a command with `--json`, and returns what it printed with its exit code. */
export async function fleet(whelk, ...args) {
  const { stdout, stderr, exitCode } = await whelk.cli(['--json', ...args]);
  if (stdout === '') throw new Error(stderr);
  return { ...JSON.parse(stdout), stderr, exitCode };
}
