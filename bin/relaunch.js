import { spawn } from 'node:child_process';
import { createRequire } from 'node:module';
import { constants } from 'node:os';

function installedNode() {
  const target = `${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url).resolve(`node-${target === 'darwin-arm64' ? 'bin-' : ''}${target}/bin/node`);
  } catch {
    console.error(
      `Whelk needs Node 24, or 22.18. This is ${process.version}, and no newer one was installed with Whelk.`,
    );
    process.exit(1);
  }
}

/** Runs the same command on the installed Node, and lives and dies with it. */
export function relaunch() {
  // The child ends when the IPC channel closes, so even `kill -9` of this process leaves no server behind.
  const child = spawn(installedNode(), process.argv.slice(1), {
    stdio: ['inherit', 'inherit', 'inherit', 'ipc'],
    env: { ...process.env, WHELK_RELAUNCHED: '1' },
  });
  process.on('SIGTERM', () => child.kill('SIGTERM'));
  // A terminal sends Ctrl-C to both processes itself.
  process.on('SIGINT', () => process.stdin.isTTY || child.kill('SIGINT'));
  child.on('exit', (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
}
