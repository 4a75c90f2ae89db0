import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** This file is one folder below the root both as source and when bundled into dist/. */
export const packageRoot: string = dirname(import.meta.dirname);

export const version: string = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8')).version;

/** The built form of `src/…/<name>.main.ts`, to run as a subprocess or a worker. */
export function programPath(name: string): string {
  return join(packageRoot, 'dist', `${name}.js`);
}
