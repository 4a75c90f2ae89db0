import { existsSync, mkdtempSync, readdirSync, realpathSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import Database from 'better-sqlite3';
import { create } from 'tar';
import { LiveConfig } from '../config/live-config.ts';
import { CONFIG_FILE } from '../config/source.ts';
import { WhelkError } from '../errors.ts';
import { version } from '../installation.ts';
import { isInside } from '../paths.ts';
import { SQLITE_FILE } from '../store/sqlite.ts';
import { copyStore } from './copy-store.ts';
import { withStore } from './with-store.ts';

export const MANIFEST = 'whelk-backup.json';

/** What belongs to one running process, or is rebuilt from the store. */
const TRANSIENT = /^(lock|server\.json|node|processes|memory-index|whelk\.db.*)$/;
const BESIDE_CONFIG = ['.env', 'plugins', 'projects.yaml', 'config/projects.yaml'];

/** One moment of the store as a SQLite file in `folder`, taken beside a running server. */
async function snapshot(config: LiveConfig, folder: string): Promise<void> {
  const { database, data_dir } = config.current;
  if (database !== undefined) {
    await withStore(config.file, {}, (source) =>
      withStore(config.file, { database: undefined, data_dir: folder }, (target) => copyStore(source, target)),
    );
    return;
  }
  const file = join(data_dir, SQLITE_FILE);
  if (!existsSync(file)) throw new WhelkError('not_found', `There is nothing to back up: ${file} does not exist.`);
  const source = new Database(file, { readonly: true });
  source.prepare('vacuum into ?').run(join(folder, SQLITE_FILE));
  source.close();
}

/** Each file or folder on this machine, and its name in the archive. */
function contents({ file, dir, current }: LiveConfig, staging: string): [source: string, name: string][] {
  const data = existsSync(current.data_dir)
    ? readdirSync(current.data_dir).filter((name) => !TRANSIENT.test(name))
    : [];
  const all: [string, string][] = [
    [join(staging, MANIFEST), MANIFEST],
    [join(staging, SQLITE_FILE), `data/${SQLITE_FILE}`],
    [file, `config/${CONFIG_FILE}`],
    [current.soul, 'soul'],
    ...BESIDE_CONFIG.map((name): [string, string] => [join(dir, name), `config/${name}`]),
    ...data.map((name): [string, string] => [join(current.data_dir, name), `data/${name}`]),
  ];
  return all.filter(([source]) => existsSync(source)).map(([source, name]) => [realpathSync(source), name]);
}

/** Writes the whole installation to a .tar.gz that only its owner can read. Returns what could not be read. */
export async function backUp(configFile: string, archive: string): Promise<string[]> {
  if (existsSync(archive)) throw new WhelkError('conflict', `${archive} exists already.`);
  const config = new LiveConfig(configFile);
  const staging = mkdtempSync(join(tmpdir(), 'whelk-backup-'));
  const partial = `${archive}.partial`;
  const skipped: string[] = [];
  try {
    await snapshot(config, staging);
    writeFileSync(join(staging, MANIFEST), JSON.stringify({ format: 1, version, made: new Date().toISOString() }));
    const sources = contents(config, staging);
    const nameOf = (path: string): string => {
      const [source, name] = sources.find(([source]) => isInside(source, path)) as [string, string];
      return join(name, relative(source, path));
    };
    await create(
      {
        file: partial,
        cwd: '/',
        mode: 0o600,
        gzip: { level: 3 },
        preservePaths: true,
        filter: (path) => path !== partial,
        onwarn: (_code, message) => void skipped.push(message),
        onWriteEntry(entry) {
          entry.path = nameOf(entry.path);
          if (entry.type === 'Link') entry.linkpath = nameOf(`/${entry.linkpath}`);
        },
      },
      sources.map(([source]) => source),
    );
    renameSync(partial, archive);
    return skipped;
  } finally {
    for (const path of [staging, partial]) rmSync(path, { recursive: true, force: true });
  }
}
