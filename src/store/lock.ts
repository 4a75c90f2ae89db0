import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { WhelkError } from '../errors.ts';

/** Takes the data directory until the returned function is called. The OS frees the lock when the process dies. */
export function lockDataDir(dataDir: string): () => void {
  // A data directory made inside a repository must not be committed with it.
  if (mkdirSync(dataDir, { recursive: true, mode: 0o700 })) writeFileSync(join(dataDir, '.gitignore'), '*\n');
  const lock = new Database(join(dataDir, 'lock'), { timeout: 100 });
  try {
    lock.exec('pragma journal_mode = memory; begin exclusive');
  } catch (error) {
    lock.close();
    if ((error as { code?: string }).code !== 'SQLITE_BUSY') throw error;
    throw new WhelkError('conflict', `Another Whelk is using ${dataDir}. Stop it, or set another data_dir.`);
  }
  return () => void lock.close();
}
