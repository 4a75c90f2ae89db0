import type { Config } from '../config/schema.ts';
import { SqliteStore } from './sqlite.ts';
import type { Store } from './store.ts';

export async function openStore({
  database,
  data_dir,
  timeouts,
  limits,
}: Pick<Config, 'database' | 'data_dir' | 'timeouts' | 'limits'>): Promise<Store> {
  if (database === undefined) return new SqliteStore(data_dir);
  const { PostgresStore } = await import('./postgres.ts');
  return new PostgresStore(database, timeouts.lease, limits.database_connections);
}
