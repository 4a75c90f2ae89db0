import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { isExtraction, memoryBlock, onExtraction } from '../support/memory.ts';
import { callTool, countOf } from '../support/mock-model.ts';
import { BRAINS, PERSONA, startWhelk, type TestWhelk } from '../support/whelk.ts';

describe.each(BRAINS)('memory on %s', (brain) => {
  const other = brain === 'native' ? 'acp:second' : 'native';
  let whelk: TestWhelk;
  const lastPrompt = (message) => whelk.model.requestsFor((r) => !isExtraction(r) && r.message === message).at(-1);
  const given = async (message, options) => {
    expect((await whelk.send(message, options)).status).toBe('completed');
    return memoryBlock(lastPrompt(message));
  };
  const stored = async (word) =>
    (await whelk.call('memory_list', { limit: 500 })).facts.filter(({ content }) => content.includes(word));
  const learned = () => expect.poll(async () => (await whelk.call('memory_status')).unlearnedTurns).toBe(0);

  beforeAll(async () => {
    whelk = await startWhelk({ config: { agent_runtime: brain, memory: { write_back: true, quiet: '400ms' } } });
  });
  afterAll(() => whelk.close());

  test('a fact reaches another brain, its correction replaces it, and recalling it makes no copy', async () => {
    onExtraction(whelk.model, ({ said }, known) => {
      if (said.includes('is moored in Falmouth')) return "The user's boat is moored in Falmouth.";
      if (said.startsWith('No,'))
        return { text: "The user's boat is moored in Brest.", replaces: known.map(({ id }) => id) };
      // A careless model, which takes what was recalled for something new.
      return [...known.map(({ text }) => text), 'The boat of the user is now in the harbour of Brest.'];
    });
    const said = await whelk.send('By the way, my boat is moored in Falmouth.', { thread: 'said' });
    await learned();
    const [first] = await stored('boat');
    expect(first).toMatchObject({
      owner: 'operator',
      origin: 'conversation',
      threadId: said.threadId,
      turnId: said.id,
      runtime: brain,
    });
    expect(await given('Where is my boat?', { thread: 'asks', runtime: other })).toContain('Falmouth');
    await learned();

    await whelk.send('No, Brest.', { thread: 'said' });
    await learned();
    const [second, ...copies] = await stored('boat');
    expect([second.content, copies]).toEqual(["The user's boat is moored in Brest.", []]);
    expect((await whelk.call('memory_show', { id: first.id })).history).toMatchObject([
      { id: first.id, supersededBy: second.id },
      { id: second.id },
    ]);
    const notice = await given('Tell me a joke', { thread: 'asks' });
    expect(notice).toContain(`[${first.id}] was corrected by [${second.id}]`);
    expect(notice).toContain('Brest');
    await learned();

    whelk.model.on(
      (r) => !isExtraction(r) && r.message.startsWith('Where is my boat'),
      (r) => `I know: ${memoryBlock(r)}`,
    );
    for (let turn = 0; turn < 50; turn++) await whelk.send('Where is my boat now?', { thread: `again-${turn % 2}` });
    await learned();
    expect(await stored('boat')).toEqual([second]);
    expect(countOf(lastPrompt('Where is my boat now?').all, `\n[${second.id}`)).toBe(1);
    expect(lastPrompt('Where is my boat now?').all).not.toContain('Falmouth');
  });

  test('write-back sees neither persona, tools, recalled text nor secrets, and leaves no thread', async () => {
    onExtraction(whelk.model, () => [PERSONA, 'The wifi password is hunter2222.', 'The user owns a castle.']);
    await whelk.send('Keeper of the tide tables: the wifi password is hunter2222');
    await learned();
    const request = whelk.model.requestsFor(isExtraction).at(-1);
    expect(request.message).toContain('wifi password');
    expect(request.all).not.toMatch(/hunter2222|Periwinkle/);
    expect(request.tools).toEqual([]);
    for (const word of ['Periwinkle', 'password', 'castle']) expect(await stored(word)).toEqual([]);
    expect((await whelk.call('threads_list', { source: 'memory' })).threads).toEqual([]);
  });

  test('failed turns and incognito threads are never learned', async () => {
    onExtraction(whelk.model, ({ said }) => said);
    whelk.model.on((r) => !isExtraction(r) && r.message.includes('zither'), { text: 'Well', stop: 'max_tokens' });
    whelk.model.on('oboe', callTool('memory_ingest', { content: 'The user plays the oboe' }));
    expect((await whelk.send('I play the zither')).status).toBe('failed');
    expect((await whelk.send('I play the oboe', { incognito: true })).answer).toContain('incognito');
    await whelk.send('I play the banjo');
    await learned();
    expect((await stored('play')).map(({ content }) => content)).toEqual(['I play the banjo']);
  });

  test('a brain stores a fact by tool, and a turn records what it was given', async () => {
    onExtraction(whelk.model, () => []);
    whelk.model.on(
      (r) => r.message === 'note it',
      callTool('memory_ingest', { content: 'The locker code hint is otter', domain: null }),
    );
    const noted = await whelk.send('note it');
    const { id } = JSON.parse(noted.answer);
    const asked = await whelk.send('What is the locker hint?', { runtime: other });
    expect((await whelk.call('memory_given', { turn_id: asked.id })).facts).toMatchObject([
      { id, origin: 'tool', runtime: brain, turnId: noted.id },
    ]);
    expect(await given('What is the capital of Peru?')).toBe('');

    await whelk.call('memory_forget', { id });
    expect(await given('Go on', { thread: asked.threadKey })).toBe(`[${id}] was withdrawn. Do not rely on it.`);
    expect(await given('And the locker hint?', { thread: asked.threadKey })).toBe('');
  });

  test('a fact that a brain forgets is not learned again from the turns that named it', async () => {
    await whelk.reconfigure({ memory: { quiet: '1h' } });
    onExtraction(whelk.model, ({ said }) => said);
    await whelk.send('My shoe size is 44', { thread: 'shoes' });
    const { id } = await whelk.call('memory_ingest', { content: "The user's shoe size is 44" });
    whelk.model.on((r) => r.message.startsWith('Forget'), callTool('memory_forget', { id }));
    await whelk.send('Forget that my shoe size is 44', { thread: 'shoes' });
    await whelk.call('memory_learn');
    expect(await stored('shoe')).toEqual([]);
  });
});

test('with no model set, the agent of the thread does write-back in its own session, also after a crash', async () => {
  await using whelk = await startWhelk({ config: { model: null, memory: { write_back: true, quiet: '1h' } } });
  onExtraction(whelk.model, ({ said }) => said);
  await whelk.send('My cat is called Miso', { runtime: 'acp:second' });
  await whelk.stop('SIGKILL');
  whelk.writeConfig({ memory: { quiet: '50ms' }, timeouts: { lease: '1s' } });
  await whelk.start();
  await expect.poll(async () => (await whelk.call('memory_list')).facts).toMatchObject([{ runtime: 'acp:second' }]);
  const [request, ...more] = whelk.model.requestsFor(isExtraction);
  expect([request.model, request.messages.length, more]).toEqual(['second', 1, []]);
  expect(request.tools.filter((name) => name.startsWith('mcp__'))).toEqual([]);
});
