#!/usr/bin/env node
// Starts on any Node from 20. Whelk needs 22.18, so on an older one it hands over to the Node that it installed.
import module from 'node:module';

const [major, minor] = process.versions.node.split('.').map(Number);

if (major >= 24 || (major === 22 && minor >= 18)) {
  module.enableCompileCache();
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
