import { randomUUID } from 'node:crypto';
import { mkdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';

/** The folder that holds all of one caller's workspaces, and is the limit of its sandbox. */
export function workspaceRoot(dataDir: string, owner: string): string {
  const root = join(dataDir, 'workspaces', owner);
  mkdirSync(root, { recursive: true });
  return realpathSync(root);
}

export function newWorkspace(dataDir: string, owner: string): string {
  const workspace = join(workspaceRoot(dataDir, owner), randomUUID());
  mkdirSync(workspace);
  return workspace;
}
