#!/usr/bin/env node
// Starts on any Node from 20. Whelk itself needs 22, so on an older one it hands over to the Node that it installed.
import module from 'node:module';

if (Number.parseInt(process.versions.node, 10) >= 22) {
  module.enableCompileCache?.();
  if (process.env.WHELK_RELAUNCHED) {
    process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
    process.channel?.unref();
    delete process.env.WHELK_RELAUNCHED;
  }
  await import('../dist/whelk.js');
} else {
  const { relaunch } = await import('./relaunch.js');
  relaunch();
}
