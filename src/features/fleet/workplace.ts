import { cp, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Git } from './git.ts';
import { WRITE_TREE } from './repository.ts';
import type { Repository } from './types.ts';

/** Where an agent and a project's commands work, in the terms of the sandbox. */
export interface Workplace {
  path: string;
  writable: string[];
  readable: string[];
}

/** The repository's history can be read there, but only files can be changed. */
export function workplaceOf({ root, prefix, commonDir }: Repository, worktree: string | null): Workplace {
  const path = resolve(worktree ?? root, prefix);
  return { path, writable: [worktree ?? path], readable: worktree ? [commonDir] : [root, commonDir] };
}

/** The user's checkout as a tree. It works on a copy of the index, so that what they have staged stays as it is. */
export async function snapshotCheckout({ root, prefix, gitDir }: Repository): Promise<string> {
  const scratch = await mkdtemp(join(tmpdir(), 'whelk-index-'));
  try {
    const index = join(scratch, 'index');
    // Git compares the index's own time with each file's, to tell which it must read again.
    await cp(join(gitDir, 'index'), index, { preserveTimestamps: true });
    const git = await Git.open({ cwd: resolve(root, prefix), gitDir, workTree: root, index });
    return (await git.script(WRITE_TREE))[0] as string;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
