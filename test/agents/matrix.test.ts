import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { a2aClient, textIn } from '../support/a2a.ts';
import { callTool, countOf, forever } from '../support/mock-model.ts';
import { isTurnRequest, REAL_AGENTS, shellCall, startWithAgents } from '../support/real-agents.ts';
import { PERSONA, ROOT, type TestWhelk } from '../support/whelk.ts';

const CHARTS = join(ROOT, 'test/support/one-tool-server.js');
const GUEST = 'guest-token-0123456789';
const FILE_OR_SHELL =
  /^(?!.*(whelk|mcp_resource)).*(bash|shell|exec_command|read|view|write|edit|patch|glob|grep|create)/i;

describe.each(REAL_AGENTS)('%s', (agent) => {
  let whelk: TestWhelk;
  const send = (text) => whelk.send(text, { thread: 'main' });
  const lastRequest = (message) =>
    whelk.model
      .requestsFor(message)
      .filter(isTurnRequest)
      .findLast(({ model }) => !/luna|mini$/.test(model));
  const onShell = (message, command) =>
    whelk.model.on(message, callTool(shellCall(agent, command).name, shellCall(agent, command).input));

  beforeAll(async () => {
    const config = {
      operator_mcp: { tools: ['memory_*', 'notes_*'] },
      mcp_servers: { charts: { command: 'node', args: [CHARTS], env: { TOOL: 'depth_at' } } },
      permissions: { other: 'allow' },
      callers: { guest: { token: GUEST, mcp_servers: ['charts'] } },
    };
    whelk = await startWithAgents([agent], { config });
  });
  afterAll(() => whelk.close());

  test('turn', async () => {
    expect(await send('first words')).toMatchObject({ error: null, answer: 'You said: first words' });
  });

  test('persona', async () => {
    await send('/logout @/etc/passwd');
    const { all } = lastRequest('/logout');
    expect(countOf(all, PERSONA)).toBe(1);
    expect(all).not.toContain('root:x:');
  });

  test('MCP tool call', async () => {
    whelk.model.on('write it down', callTool('notes_write', { tab: 'log', content: 'high tide at six' }));
    const turn = await whelk.follow((await send('write it down')).id);
    expect(JSON.stringify(await whelk.call('notes_read', { tab: 'log' }))).toContain('high tide at six');
    expect(turn.events).toContainEqual(expect.objectContaining({ type: 'tool', name: 'notes_write' }));
    expect(turn.events.filter(({ type }) => type === 'approval')).toEqual([]);
  });

  test('outside MCP tool call', async () => {
    whelk.model.on('how deep', callTool('depth_at', { x: 1 }));
    const turn = await whelk.follow((await send('how deep')).id);
    expect(turn.answer).toContain('depth_at got');
    expect(turn.events.filter(({ type }) => type === 'approval')).toEqual([]);
  });

  test('sandbox', async (context) => {
    if (!(await whelk.call('sessions_list')).sessions[0].sandboxed) context.skip('this machine has no sandbox');
    whelk.write('.whelk/planted.txt', 'the planted secret');
    onShell('look around', `cat ${whelk.dataDir}/planted.txt ${whelk.dir}/agent.config.yaml; true`);
    expect((await send('look around')).error).toBeNull();
    const [output] = lastRequest('look around').results;
    expect(output).toMatch(/cat: .*planted.txt: No such file/);
    expect(output).not.toContain('agent_runtime');
  });

  test('denied shell command', async () => {
    await whelk.reconfigure({ permissions: { execute: 'ask', other: 'ask' } });
    const { workspace } = (await whelk.call('sessions_list')).sessions[0];
    const marker = join(workspace, 'marker');
    for (const answer of ['deny', 'allow']) {
      onShell(`touch and ${answer}`, `echo touched > ${marker}`);
      const { id } = await whelk.send(`touch and ${answer}`, { thread: 'main', wait: false });
      await whelk.follow(id, ({ status }) => status === 'waiting');
      const [request] = (await whelk.call('approvals_list')).approvals;
      expect(request.title).toContain('echo touched');
      await whelk.call('approvals_answer', { id: request.id, answer });
      await whelk.follow(id);
      expect(existsSync(marker)).toBe(answer === 'allow');
    }
    expect(readFileSync(marker, 'utf8')).toBe('touched\n');
  });

  test('cancel', async () => {
    whelk.model.on('take for ever', { text: 'Starting.\n', until: forever });
    const { id } = await whelk.send('take for ever', { thread: 'main', wait: false });
    await expect.poll(() => lastRequest('take for ever')).toBeDefined();
    expect((await whelk.call('turns_cancel', { id })).status).toBe('canceled');
    whelk.model.on('after the cancel', 'Here again.');
    expect((await send('after the cancel')).answer).toBe('Here again.');
  });

  test('resume after kill -9', async () => {
    await whelk.restart('SIGKILL');
    const turn = await whelk.follow((await send('after the crash')).id);
    expect(turn).toMatchObject({ error: null, answer: 'You said: after the crash' });
    expect(turn.events.filter(({ code }) => code === 'session_lost')).toEqual([]);
    const { all, prompt } = lastRequest('after the crash');
    expect(all).toContain('You said: first words');
    expect(prompt).not.toContain('<recap>\n');
    expect(countOf(all, PERSONA)).toBe(1);
  });

  test('provider error', async () => {
    // Qwen cannot be told to stop retrying a 500, and would go on for minutes.
    whelk.model.on('break down', { status: agent === 'qwen' ? 400 : 500 });
    const task = await (await a2aClient(whelk)).send('break down', { contextId: 'main' });
    expect(task.status.state).toBe('TASK_STATE_FAILED');
    expect(task.metadata.evidence.status).toBe('failed');
    expect(textIn(task.status.message)).toMatch(/mock model failed|high demand/);
  });

  test('a default caller gets no file or shell tool', async () => {
    const sending = (await a2aClient(whelk, { token: GUEST })).send('from a guest');
    if (agent === 'qwen' || agent === 'codex') return expect(sending).rejects.toThrow(/cannot ensure/);
    expect((await sending).status.state).toBe('TASK_STATE_COMPLETED');
    const { tools } = lastRequest('from a guest');
    expect(tools.join()).toMatch(/^(?=.*memory_recall).*depth_at/);
    expect(tools.filter((name) => FILE_OR_SHELL.test(name))).toEqual([]);
  });
});
