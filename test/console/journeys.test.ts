import { chmodSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text as readAll } from 'node:stream/consumers';
import type { Browser, Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { a2aClient } from '../support/a2a.ts';
import { browserPath, launchBrowser, newPage, signedInPage, visit } from '../support/browser.ts';
import { makeRepositories, shellAgent, writeProjects } from '../support/fleet.ts';
import { callTool, countOf, forever } from '../support/mock-model.ts';
import { installWhelk, scriptedAgent, startWhelk, type TestWhelk, TOKEN } from '../support/whelk.ts';

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';

describe.skipIf(!browserPath)('the console in a browser', () => {
  let browser: Browser;
  let whelk: TestWhelk;
  let page: Page;

  beforeAll(async () => {
    // One process for all threads keeps these tests quick.
    const config = {
      permissions: { execute: 'ask' },
      acp: { agents: { scripted: { sessions_per_process: 50 } } },
      callers: { billing: { token: 'billing-token' } },
    };
    [browser, whelk] = await Promise.all([launchBrowser(), startWhelk({ config })]);
    page = await signedInPage(browser, whelk, { permissions: ['notifications'] });
  });
  afterEach(() => expect(page.faults.splice(0)).toEqual([]));
  afterAll(() => Promise.all([browser?.close(), whelk?.close()]));

  const button = (name, within = page) => within.getByRole('button', { name, exact: true });
  const turn = (seq, status = '') => page.locator(`#turn-${seq}${status && `[data-status=${status}]`}`);
  const sees = (text, within = page.getByRole('main')) => within.getByText(text).first().waitFor();
  const box = () => page.getByRole('textbox', { name: 'Message' });
  const dialog = () => page.getByRole('dialog').last();
  const threadId = () => /\/threads\/([^?]+)/.exec(page.url())[1];
  const say = async (text) => {
    await box().fill(text);
    await box().press('Enter');
  };
  const begin = async (text) => {
    await visit(page, '/');
    await say(text);
    await turn(1).waitFor();
  };
  const choose = async (menu, item, role = 'menuitem') => {
    await page.getByRole('button', { name: menu }).click();
    await page.getByRole(role, { name: item }).click();
  };

  test('a first run signs in by the printed link, finds an agent, tests it and saves it', async () => {
    await using fresh = await installWhelk({ config: { agent_runtime: null, model: null, acp: null, sandbox: 'off' } });
    const { command, args } = scriptedAgent(fresh.model, 'found');
    fresh.write('bin/proto', `#!/bin/sh\nexec "${command}" ${args.map((arg) => `"${arg}"`).join(' ')}\n`);
    chmodSync(join(fresh.dir, 'bin/proto'), 0o755);
    fresh.env.PATH = `${join(fresh.dir, 'bin')}:${dirname(process.execPath)}:/usr/bin:/bin`;
    fresh.model.on('test of the connection', { status: 401 });
    await fresh.start();
    await expect.poll(() => fresh.output).toContain('#code=');
    const link = /http\S+#code=\S+/.exec(fresh.output)[0];
    const saved = () => readFileSync(join(fresh.dir, 'agent.config.yaml'), 'utf8');

    await using first = await newPage(browser, fresh);
    await first.goto(link);
    await first.getByRole('radio', { name: /bin\/proto/ }).check();
    expect(first.url()).not.toContain('code');
    await button('Test and save', first).click();
    await first.getByRole('img', { name: 'Failed' }).waitFor();
    expect(saved()).not.toContain('acp:proto');

    fresh.model.on('test of the connection', 'OK');
    await button('Test and save', first).click();
    await button('Start chatting', first).click();
    expect(saved()).toContain('agent_runtime: acp:proto');
    await first.getByRole('textbox', { name: 'Message' }).fill('hello');
    await button('Send', first).click();
    await sees('You said: hello', first);

    const token = await first.evaluate(() => localStorage.getItem('whelk.token'));
    await button('Theme and sign-out', first).click();
    await first.getByRole('menuitem', { name: 'Sign out' }).click();
    await sees('Sign in to Whelk', first);
    await expect(fresh.as(token).call('settings_get', {})).rejects.toMatchObject({ code: 'unauthorized' });
    await first.goto(link);
    await sees('the link was used or has expired', first);
    await first.getByLabel("Operator's token").fill(` ${TOKEN} `);
    await button('Sign in', first).click();
    await sees('What shall we work on?', first);
    expect(first.faults).toEqual([]);
  });

  test('a turn streams, with its thought, tool call, code and cost', async () => {
    const rest = Promise.withResolvers();
    const usage = { input: 1000, output: 200, costUsd: 0.25 };
    whelk.model.on('note the tide', ({ results }) =>
      results.length === 0
        ? {
            thought: 'Worth keeping.',
            calls: [{ name: 'memory_ingest', input: { content: 'High water is at noon.' } }],
          }
        : { text: ['It is **noted**.\n\n', '```js\nconst tide = 12;\n```\n'], until: rest.promise, usage },
    );
    await begin('Please note the tide');
    await turn(1, 'running').locator('strong', { hasText: 'noted' }).waitFor();
    await turn(1, 'running').locator('.hljs-keyword', { hasText: 'const' }).waitFor();
    expect(await turn(1).innerText()).not.toContain('Worth keeping.');
    await button('Thought').click();
    await sees('Worth keeping.');
    await page.getByRole('button', { name: /memory_ingest/ }).click();
    await sees('High water is at noon.', turn(1).getByRole('definition'));
    await sees('"status": "stored"');
    rest.resolve();
    expect(await turn(1, 'completed').locator('.meta').innerText()).toMatch(/acp:scripted.*1\.2K tokens.*\$0\.25/s);
  });

  test('an approval is answered in place, and a question in the inbox', async () => {
    whelk.model.on('run it', callTool('shell', { command: 'echo ran-$((6*7))' }));
    await begin('Please run it');
    await page.getByRole('link', { name: 'Inbox 1' }).waitFor();
    await expect.poll(() => page.title()).toMatch(/^\(1\)/);
    await button('Allow').click();
    await sees('ran-42', turn(1, 'completed'));
    await sees('Allowed');

    await page.evaluate(() => {
      window.notified = [];
      window.Notification = new Proxy(Notification, {
        construct: (Real, [title, options]) => notified.push(options.body) && new Real(title, options),
      });
    });
    whelk.model.on('pick a colour', callTool('ask_human', { question: 'Which colour?', choices: ['Teal', 'Coral'] }));
    const asked = whelk.send('pick a colour');
    await expect.poll(() => page.evaluate(() => notified)).toEqual(['Which colour?']);
    await page.getByRole('link', { name: 'Inbox 1' }).click();
    await button('Coral').click();
    expect((await asked).answer).toBe('Coral');
    await sees('Nothing is waiting for you');
  });

  test('a swap and a failover are marked, and the next brain knows the past', async () => {
    await begin('My boat is called Limpet');
    await turn(1, 'completed').waitFor();
    await choose('Brain: acp:scripted', /acp:second/, 'menuitemradio');
    await button('Brain: acp:second').waitFor();
    await say('What is it called?');
    await sees('Moved from acp:scripted to acp:second', turn(2, 'completed'));
    const [request] = whelk.model.requestsFor('What is it called?');
    expect([request.model, request.all]).toEqual(['second', expect.stringContaining('Limpet')]);

    whelk.model.on('Still there', ({ model }) => (model === 'second' ? { status: 401 } : 'Yes.'));
    await say('Still there?');
    await turn(3, 'failed').getByRole('alert').waitFor();
    await whelk.call('brains_choose', { fallback: ['acp:scripted'] });
    await button('Try again').click();
    await sees('acp:scripted takes over', turn(4, 'completed'));
    await whelk.call('brains_choose', { fallback: [] });
  });

  test('a reload and a dropped connection in mid-answer lose and repeat nothing', async () => {
    const words = Array.from({ length: 60 }, (_, index) => `w${index}. `);
    const gates = [Promise.withResolvers(), Promise.withResolvers()];
    whelk.model.on('count slowly', async ({ results }) => {
      await gates[results.length - 1]?.promise;
      const text = words.slice(results.length * 20, results.length * 20 + 20);
      return { text, chunkDelayMs: 5, calls: results.length < 2 ? [{ name: 'memory_list' }] : [] };
    });
    await begin('count slowly');
    await sees('w19.');
    await box().fill('half a thought');
    await page.reload();
    await sees('w19.', turn(1, 'running'));
    expect(await box().inputValue()).toBe('half a thought');

    await page.route('**/api/**', (route) => route.abort());
    await page.evaluate(() => window.stop());
    await sees('Whelk cannot be reached');
    gates[0].resolve();
    await expect.poll(() => whelk.model.requestsFor('count slowly')).toHaveLength(3);
    await box().press('Enter');
    await sees('Not sent.');
    expect(await box().inputValue()).toBe('half a thought');
    await page.unrouteAll();
    const shown = async () => (await turn(1).locator('.answer').innerText()).match(/w\d+\./g).join(' ');
    await sees('w39.', turn(1, 'running'));
    expect(await shown()).toBe(words.slice(0, 40).join('').trim());
    gates[1].resolve();
    await turn(1, 'completed').waitFor();
    expect(await shown()).toBe(words.join('').trim());
  });

  test('a second tab stays current, and listens for both once the first is reloaded', async () => {
    await using tab = await page.context().newPage();
    await tab.goto('/threads');
    await tab.getByRole('table').waitFor();
    await whelk.send('Seen through the first tab');
    await sees('Seen through the first tab', tab.getByRole('table'));
    await page.reload();
    await whelk.send('Seen through the second tab');
    await sees('Seen through the second tab', tab.getByRole('table'));
    await sees('Seen through the second tab', page);
  });

  test('messages queue behind a turn, which can be stopped', async () => {
    whelk.model.on('go on and on', { text: 'Starting. ', until: forever });
    await begin('go on and on');
    await sees('Starting.');
    await say('never mind this');
    await say('but do this');
    await turn(3, 'queued').waitFor();
    await button('Remove', turn(2)).click();
    await sees('Removed from the queue');
    await button('Stop').click();
    await sees('Starting.', turn(1, 'canceled'));
    await sees('You said: but do this', turn(3, 'completed'));
    expect(whelk.model.requestsFor('never mind this')).toEqual([]);
  });

  test('files are attached, commands are offered, and a thread can be incognito', async () => {
    await visit(page, '/');
    await button('Incognito').click();
    const attach = async (files) => {
      const [chooser] = await Promise.all([page.waitForEvent('filechooser'), button('Attach files').click()]);
      await chooser.setFiles(files);
    };
    whelk.write('huge.bin', Buffer.alloc(16 * 1024 * 1024));
    await attach(join(whelk.dir, 'huge.bin'));
    await sees('limits.request_bytes', page);
    const name = '<img src=x onerror=alert(1)>.txt';
    await attach([
      { name, mimeType: 'text/plain', buffer: Buffer.from('neap tide') },
      { name: 'dot.png', mimeType: 'image/png', buffer: Buffer.from(PIXEL, 'base64') },
    ]);
    await button('Remove dot.png').waitFor();
    await say('See these');
    await turn(1, 'completed').getByRole('img', { name: 'dot.png' }).waitFor();
    expect(whelk.model.requestsFor('See these')[0].prompt).toContain('image/png');
    const [download] = await Promise.all([page.waitForEvent('download'), button(`Download ${name}`).click()]);
    expect(await readAll(await download.createReadStream())).toBe('neap tide');
    expect((await whelk.call('threads_get', { id: threadId() })).settings.incognito).toBe(true);

    await box().fill('/go');
    await page.getByRole('option', { name: /^\/goal/ }).waitFor();
    await box().press('Enter');
    expect(await box().inputValue()).toBe('/goal ');
  });

  test("an agent's markup stays text, and nothing loads from another host", async () => {
    const markup = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>';
    const answer = [
      markup,
      '![pixel](https://tracker.example/p.png) [click](javascript:window.ran=1) [here](/settings/tools)',
      'AT&amp;T &lt;b&gt; `&amp;`',
      '- [x] done\n- [ ] open',
    ];
    whelk.model.on('onerror', answer.join('\n\n'));
    await begin(markup);
    await sees('AT&T <b> &amp;', turn(1, 'completed'));
    expect(countOf(await turn(1).innerText(), markup)).toBe(2);
    expect(await turn(1).locator('img, script').count()).toBe(0);
    expect(
      await turn(1)
        .locator('.prose a')
        .evaluateAll((links) => links.map(({ href }) => href)),
    ).toEqual(['https://tracker.example/p.png']);
    expect(await turn(1).getByRole('img', { name: 'Done', exact: true }).count()).toBe(1);
    expect(await page.evaluate(() => window.ran)).toBeUndefined();
  });

  test('a thread is found, paged, renamed, exported, forked and deleted', async () => {
    for (let seq = 1; seq <= 45; seq++)
      await whelk.send(seq === 3 ? 'the barnacle question' : `filler ${seq}`, { thread: 'long' });
    await page.keyboard.press('Control+k');
    await dialog().getByRole('combobox').fill('BARNACLE');
    await page.getByRole('option', { name: /barnacle/ }).waitFor();
    await page.keyboard.press('Enter');
    await sees('You said: the barnacle question', turn(3));
    await button('Go to the latest turn').click();
    await turn(45).waitFor();
    expect(await page.getByRole('article').count()).toBe(20);
    await page.locator('.scroller > .scrolls').evaluate((element) => element.scrollTo(0, 0));
    await turn(6).waitFor({ state: 'attached' });
    expect((await turn(26).boundingBox()).y).toBeLessThan(300);
    expect((await turn(26).boundingBox()).y).toBeGreaterThan(0);

    await choose('Thread actions', 'Rename');
    await dialog().getByLabel('Title').fill('Shell talk');
    await page.keyboard.press('Enter');
    await page.getByRole('link', { name: 'Shell talk' }).waitFor();
    const [download] = await Promise.all([
      page.waitForEvent('download'),
      choose('Thread actions', 'Export as Markdown'),
    ]);
    expect(download.suggestedFilename()).toBe('shell-talk.md');
    expect(await readAll(await download.createReadStream())).toContain('You said: filler 1\n');

    await button('Fork from here', turn(26)).click();
    await page.getByRole('heading', { name: 'Shell talk (fork)' }).waitFor();
    const fork = threadId();
    expect((await whelk.call('threads_get', { id: fork })).turnCount).toBe(26);
    await choose('Thread actions', 'Delete');
    await button('Delete', dialog()).click();
    await sees('What shall we work on?');
    await visit(page, `/threads/${fork}`);
    await sees('There is no thread');
  });

  test("another caller's thread appears at once, and is forked to reply", async () => {
    await visit(page, '/threads?source=a2a');
    await sees('No thread matches');
    await (await a2aClient(whelk, { token: 'billing-token' })).send('Invoice 17 bounced');
    await page.getByRole('table').getByRole('link', { name: 'Invoice 17 bounced' }).click();
    await sees('This thread belongs to billing.');
    await button('Fork to reply').click();
    await say('Thanks');
    await sees('You said: Thanks');
  });

  test('a schedule is made, run and paused', async () => {
    await visit(page, '/work/schedules');
    await button('Add a schedule').click();
    const fields = { Name: 'tide watch', Prompt: 'Check the gauge', When: '61 8 * * *', 'Time zone': 'Europe/Berlin' };
    for (const [label, value] of Object.entries(fields)) await dialog().getByLabel(label, { exact: true }).fill(value);
    await button('Save').click();
    await sees('61', dialog().getByRole('alert'));
    await dialog().getByLabel('When').fill('0 8 1 1 *');
    await sees(/Jan 1.*8:00/, dialog());
    await button('Save').click();
    await sees('It has not run yet.');
    await choose('Actions for tide watch', 'Run now');
    await sees('You said: Check the gauge', page.getByRole('row', { name: /Completed/ }));
    await choose('Actions for tide watch', 'Pause');
    await sees('Paused');
    expect((await whelk.call('schedules_get', { id: 'tide watch' })).status).toBe('paused');
  });

  test('a fact that a turn was given is corrected, shared and forgotten', async () => {
    await whelk.call('memory_ingest', { content: 'The harbour master is on channel 12.' });
    await begin('Which channel is the harbour master on?');
    await button('1 fact').click();
    await page.getByRole('link', { name: 'The harbour master is on channel 12.' }).click();
    await button('Correct').click();
    await dialog().getByLabel('Fact').fill('The harbour master is on channel 14.');
    await button('Save').click();
    await sees('channel 12', page.getByRole('list', { name: 'History' }));
    await whelk.send('Call the harbour master on which channel?');
    const [{ prompt }] = whelk.model.requestsFor('Call the harbour master');
    expect([prompt.includes('channel 14'), prompt.includes('channel 12')]).toEqual([true, false]);

    const recalled = async () =>
      (await whelk.as('billing-token').call('memory_recall', { query: 'harbour master' })).results;
    expect(await recalled()).toEqual([]);
    await button('Share with callers').click();
    await button('Make private').waitFor();
    expect(await recalled()).toHaveLength(1);
    await button('Forget').click();
    await button('Forget', dialog()).click();
    // The page behind a dialog takes no typing.
    await dialog().waitFor({ state: 'hidden' });
    await page.getByRole('searchbox').fill('harbour');
    await sees('No fact matches');
    expect(await recalled()).toEqual([]);
  });

  test('beads move across the board, and a note is edited and restored', async () => {
    await visit(page, '/work/beads');
    await sees('No beads yet');
    const { id } = await whelk.call('beads_create', { title: 'Scrape the hull' });
    await button('Add a bead').click();
    await dialog().getByLabel('Title').fill('Paint the hull');
    await dialog().getByLabel('Beads that must close first').fill(id);
    await button('Add').click();
    await sees('Paint the hull', page.getByRole('region', { name: 'Waiting' }));
    await page.getByRole('button', { name: /Scrape the hull/ }).click();
    await button('Mark as done').click();
    await button('Close it').click();
    await sees('Paint the hull', page.getByRole('region', { name: 'Ready' }));

    const tab = '100% done? a/b #1';
    await whelk.call('notes_write', { tab: '1st', content: 'other' });
    await whelk.call('notes_write', { tab, content: 'first draft' });
    await visit(page, '/work/notes');
    await button(tab).click();
    await sees('first draft');
    await button('Write').click();
    await page.getByRole('textbox').fill('second draft');
    await page.keyboard.press('Control+s');
    const content = async () => (await whelk.call('notes_read', { tab })).tabs[0].content;
    await expect.poll(content).toBe('second draft');
    await sees('Saved', page);
    await button('History').click();
    await dialog().getByLabel('Version').selectOption('1');
    await button('Restore').click();
    await expect.poll(content).toBe('first draft');
  });

  test("a workflow's graph follows its run, and its gate is answered there", async () => {
    const steps = [
      { id: 'draft', prompt: 'Write about {{ inputs.topic }}' },
      { id: 'send', gate: 'human', prompt: 'Send {{ steps.draft.output }}' },
    ];
    await whelk.call('save_workflow', { name: 'letter', inputs: [{ name: 'topic', required: true }], steps });
    await visit(page, '/work/workflows');
    await button('Run letter').click();
    await dialog().getByLabel('topic').fill('kelp');
    await button('Run').click();
    await button('draft Completed').waitFor();
    await button('send Waiting').waitFor();
    await button('Allow').click();
    await button('send Completed').click();
    await sees('You said: Send You said: Write about kelp');
  });

  test('a fleet run shows its diff, and a brain is made the default and tested', async () => {
    writeProjects(whelk, makeRepositories(whelk, ['api']));
    await whelk.call('agents_add', {
      name: 'editor',
      settings: shellAgent('echo Ahoy > README.md; printf "\\0\\1" > logo.bin; echo Edited'),
    });
    await whelk.call('brains_choose', { runtime: 'acp:editor' });
    await visit(page, '/work/fleet');
    await button('Start a run').click();
    await dialog().getByLabel('Task').fill('Greet like a sailor');
    await button('Start').click();
    await sees('+Ahoy');
    await sees('-Hello');
    await sees('logo.bin');
    await visit(page, '/brains');
    await choose('Actions for acp:scripted', 'Make it the default');
    await sees('Default', page.getByRole('listitem', { name: 'acp:scripted' }));
    await button('Test acp:scripted').click();
    await sees('Reply', page.getByRole('list', { name: 'Test of acp:scripted' }));
  });

  test('the persona, the allowlist and the callers are changed', async () => {
    await visit(page, '/settings/persona');
    await page.getByRole('textbox', { name: 'SOUL.md' }).fill('You are Conch.');
    await whelk.call('persona_set', { text: 'You are Cockle.' });
    await sees('It was changed elsewhere');
    await button('Overwrite').click();
    await sees('Saved', page);
    expect(readFileSync(join(whelk.dir, 'soul/SOUL.md'), 'utf8')).toBe('You are Conch.\n');

    await page.getByRole('link', { name: 'Callers' }).click();
    await button('Add a caller').click();
    await dialog().getByLabel('Name').fill('crm');
    await button('Add').click();
    const crm = whelk.as(await dialog().locator('code').innerText());
    await button('Done').click();
    await crm.call('memory_list', {});

    await page.getByRole('link', { name: 'Tools' }).click();
    await page.getByLabel('memory_list for ACP and MCP').click();
    await expect.poll(() => crm.call('memory_list', {}).catch(({ code }) => code)).toBe('forbidden');
    await crm.call('memory_recall', { query: 'anything' });

    await page.getByRole('link', { name: 'Callers' }).click();
    await button('Revoke crm').click();
    await button('Revoke', dialog()).click();
    await expect.poll(() => crm.call('memory_list', {}).catch(({ code }) => code)).toBe('unauthorized');
  });
});
