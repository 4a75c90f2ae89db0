import { expect, test } from 'vitest';
import { startWhelk } from './support/whelk.ts';

test('a started server answers the API, and reloads its config', async () => {
  await using whelk = await startWhelk();
  expect((await whelk.send('hello')).seq).toBe(1);
  await whelk.reconfigure({ name: 'conch' });
  expect((await whelk.send('hello')).evidence.agent_id).toBe('conch');
  expect((await whelk.cli(['call', 'threads_list'])).stdout).toContain('hello');
});
