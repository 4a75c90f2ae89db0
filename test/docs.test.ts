import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import { execa } from 'execa';
import { marked } from 'marked';
import { afterAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { commandGroups } from '../src/cli/commands/index.ts';
import { LiveConfig } from '../src/config/live-config.ts';
import { loadProjects } from '../src/features/fleet/projects.ts';
import { makeRepositories } from './support/fleet.ts';
import { pdfOf } from './support/pdf.ts';
import { BIN, installWhelk, ROOT, scriptedAgent, startWhelk } from './support/whelk.ts';

const PAGES = globSync(['*.md', 'docs/*.md', 'adr/*.md'], { cwd: ROOT });

function tokensOf(page, type) {
  const tokens = [];
  marked.walkTokens(marked.lexer(readFileSync(join(ROOT, page), 'utf8')), (token) => void tokens.push(token));
  return tokens.filter((token) => token.type === type);
}

const blocksOf = (page, language) =>
  tokensOf(page, 'code').flatMap(({ lang, text }) => (lang === language ? text : []));

/** The real command line, with nothing behind its commands. */
function commandLine() {
  const program = new Command('whelk').option('--config <file>').option('--json').exitOverride();
  program.configureOutput({ writeErr() {} });
  for (const addCommands of commandGroups) addCommands(program);
  const disarm = (command) =>
    command.commands.length > 0 ? command.commands.forEach(disarm) : command.action(() => {});
  disarm(program);
  return program;
}

const scratch = await installWhelk();
afterAll(() => scratch.close());

test.each(PAGES)('the links, YAML and commands of %s are valid', (page) => {
  for (const { href } of [...tokensOf(page, 'link'), ...tokensOf(page, 'image')]) {
    if (href.startsWith('http')) continue;
    const [path, anchor] = href.split('#');
    const target = path ? join(dirname(page), path) : page;
    expect(existsSync(join(ROOT, target)), href).toBe(true);
    const slugOf = ({ text }) =>
      text
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-');
    if (anchor) expect(tokensOf(target, 'heading').map(slugOf), href).toContain(anchor);
  }
  for (const block of blocksOf(page, 'yaml')) {
    scratch.write('example.yaml', block.replace(/\$\{DATABASE_URL\}/, 'postgres://db').replace(/\$\{\w+\}/g, 'value'));
    const file = join(scratch.dir, 'example.yaml');
    const { projects, steps } = parse(block.replace(/\$\{\w+\}/g, 'value'));
    if (projects) expect(() => loadProjects(scratch.dir, file), block).not.toThrow();
    else if (!steps) expect(() => new LiveConfig(file), block).not.toThrow();
  }
  const lines = blocksOf(page, 'sh').flatMap((block) => block.replaceAll('\\\n', '').split('\n'));
  for (const line of lines.filter((each) => each.startsWith('whelk '))) {
    const words = /^(?:"[^"]*"|'[^']*'|[^#>|&[])*/.exec(line)[0].match(/(?:"[^"]*"|'[^']*'|\S)+/g);
    const args = words.slice(1).map((word) => word.replace(/["']/g, ''));
    expect(() => commandLine().parse(args, { from: 'user' }), line).not.toThrow();
  }
});

describe("a page's first example runs as written", () => {
  const yaml = (page) => blocksOf(`docs/${page}.md`, 'yaml')[0];

  test.each([
    ['a2a', 'You said: Hello'],
    ['callers', 'billing'],
    ['fleet', /api.*\n.*web/],
    ['goals', 'achieved'],
    ['memory', 'handbook.pdf'],
    ['schedules', 'You said: Write my morning brief'],
    ['workflows', 'You said: Is this lock needed?'],
  ])('%s', async (page, printed) => {
    await using whelk = await startWhelk({
      config: (model) => {
        const standIn = (name) => [name, { ...scriptedAgent(model, name), preset: 'echo' }];
        return { acp: { agents: Object.fromEntries(['claude', 'codex'].map(standIn)) } };
      },
      files: {
        'projects.yaml': yaml('fleet').replaceAll('~/code', 'repos'),
        'soul/workflows/second-opinion.yaml': yaml('workflows'),
        'soul/subagents/synthesizer.md': readFileSync(join(ROOT, 'soul/subagents/synthesizer.md'), 'utf8'),
        'home/notes/boats.md': 'Boats float.',
        'handbook.pdf': pdfOf('Wear a life jacket.'),
      },
    });
    makeRepositories(whelk, ['api', 'web', 'shop'], { 'package.json': '{"scripts": {"test": "true"}}' });
    const script = blocksOf(`docs/${page}.md`, 'sh')[0]
      .replace(/^.* ID\b.*$/gm, '')
      .replaceAll('~/code', 'repos')
      .replace('http://127.0.0.1:7870', whelk.url);
    const { all } = await execa('bash', ['-ec', `whelk() { node "$BIN" "$@"; }\n${script}`], {
      cwd: whelk.dir,
      env: { ...whelk.env, PATH: process.env.PATH, BIN },
      extendEnv: false,
      all: true,
      stdin: 'ignore',
    });
    expect(all).toMatch(printed);
  });
});
