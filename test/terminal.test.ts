import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { callTool, forever } from './support/mock-model.ts';
import { BIN, installWhelk, startWhelk } from './support/whelk.ts';

const CTRL_C = '\x03';

/** A command on a real terminal, which util-linux's `script` provides. */
function inTerminal(whelk, args) {
  const child = spawn('script', ['-qec', `exec node "$BIN" ${args}`, '/dev/null'], {
    cwd: whelk.dir,
    env: { ...whelk.env, BIN },
  });
  const exited = once(child, 'exit');
  let screen = '';
  child.stdout.on('data', (chunk) => {
    screen += chunk;
  });
  return {
    type: (keys) => child.stdin.write(keys),
    /** Waits for text, and forgets all up to its end. */
    async sees(text) {
      await expect.poll(() => screen).toContain(text);
      screen = screen.slice(screen.indexOf(text) + text.length);
    },
    exitCode: async () => (await exited)[0],
    [Symbol.dispose]: () => child.kill(),
  };
}

describe.runIf(process.platform === 'linux')('in a terminal', () => {
  test('a first start waits for the choice of a brain, and saves it', async () => {
    await using whelk = await installWhelk({ config: { agent_runtime: 'native', model: null } });
    using terminal = inTerminal(whelk, 'serve --port 0');
    await terminal.sees('1. Echo');
    await terminal.sees('Enter to leave it');
    // A person takes a moment, in which the config is looked at several times.
    await sleep(600);
    terminal.type('1\r');
    await terminal.sees('The brain is acp:echo');
    expect(readFileSync(join(whelk.dir, 'agent.config.yaml'), 'utf8')).toContain('agent_runtime: acp:echo');
    expect((await whelk.cli(['send', 'Hello'])).stdout).toBe('[echo: no model] Hello');
    terminal.type(CTRL_C);
    expect(await terminal.exitCode()).toBe(130);
  });

  test('a chat streams, answers a question in place, stops an answer and changes brain', async () => {
    await using whelk = await startWhelk();
    whelk.model.on('ask me', callTool('ask_human', { question: 'Which port?' }));
    whelk.model.on('hang', { text: 'so far', until: forever });
    using terminal = inTerminal(whelk, 'chat');
    await terminal.sees('> ');
    terminal.type('ask me\r');
    await terminal.sees('Which port?');
    terminal.type('Whitby\r');
    await terminal.sees('> ');
    expect(whelk.model.requests.at(-1).results.join()).toContain('Whitby');
    terminal.type('hang\r');
    await terminal.sees('so far');
    terminal.type(CTRL_C);
    await terminal.sees('cancelled');
    terminal.type('/brain native\rhello\r');
    await terminal.sees('You said: hello');
    expect(whelk.model.requests.at(-1).model).toBe('native');
    terminal.type('/exit\r');
    expect(await terminal.exitCode()).toBe(0);
  });

  test('send puts a question to the person, and prints the answer', async () => {
    await using whelk = await installWhelk();
    whelk.model.on('ask me', callTool('ask_human', { question: 'Which port?' }));
    using terminal = inTerminal(whelk, 'send "ask me"');
    await terminal.sees('Which port?');
    terminal.type('Whitby\r');
    expect(await terminal.exitCode()).toBe(0);
    expect(whelk.model.requests.at(-1).results.join()).toContain('Whitby');
  });
});
