import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { a2aClient, answerOf } from '../support/a2a.ts';
import { createDatabase, query } from '../support/postgres.ts';
import { startWhelk } from '../support/whelk.ts';

const onSqlite = { config: { database: null } };

test('one command moves a whole installation from SQLite to Postgres', async () => {
  await using whelk = await startWhelk(onSqlite);
  const address = await createDatabase(process.env.WHELK_TEST_POSTGRES);
  const { token } = await whelk.call('callers_add', { name: 'billing' });
  const task = await (await a2aClient(whelk, { token })).send('the first 🐚', { contextId: 'kept' });
  await whelk.call('memory_ingest', { content: 'The harbour dredger is called Bertha.' });
  await whelk.call('schedules_create', { id: 'yearly', when: '0 0 1 1 *', prompt: 'Happy new year' });
  expect((await whelk.cli(['migrate', address])).stderr).toContain('Another Whelk is using');
  await whelk.stop();

  const used = await createDatabase(process.env.WHELK_TEST_POSTGRES);
  await using other = await startWhelk({ config: { database: used } });
  await other.call('callers_add', { name: 'resident' });
  expect((await whelk.cli(['migrate', used])).stderr).toContain('is in use');
  expect((await whelk.cli(['migrate', new URL('missing', address).href])).stderr).toContain('does not exist');
  expect(existsSync(join(whelk.dataDir, 'whelk.db'))).toBe(true);

  const { stdout, stderr } = await whelk.cli(['migrate', address, '--json']);
  expect(stderr).toBe('');
  const { rows, kept } = JSON.parse(stdout);
  const sqlite = new Database(kept, { readonly: true });
  for (const [table, count] of Object.entries(rows)) {
    const counting = `select count(*) as count from ${table}`;
    expect([sqlite.prepare(counting).get().count, Number((await query(address, counting))[0].count)]).toEqual([
      count,
      count,
    ]);
  }
  sqlite.close();
  expect(readFileSync(join(whelk.dir, 'agent.config.yaml'), 'utf8')).toContain(address);

  await whelk.start();
  const a2a = await a2aClient(whelk, { token });
  expect(await a2a.get(task.id)).toEqual(task);
  expect(answerOf(await a2a.send('the second', { contextId: 'kept' }))).toBe('You said: the second');
  expect(whelk.model.requestsFor('the second')[0]).toMatchObject({
    all: expect.stringContaining('the first 🐚'),
    prompt: expect.not.stringContaining('<recap>'),
  });
  expect(JSON.stringify(await whelk.call('memory_recall', { query: 'dredger' }))).toContain('Bertha');
  await whelk.call('memory_ingest', { content: 'The pilot boat is called Ada.' });
  expect(JSON.stringify(await whelk.call('memory_recall', { query: 'pilot boat' }))).toContain('Ada');
  expect((await whelk.call('schedules_get', { id: 'yearly' })).status).toBe('active');
});
