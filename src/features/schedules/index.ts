import type { Plugin } from '../../plugin.ts';
import { scheduleOperations } from './operations.ts';
import { Runner } from './runner.ts';
import { Scheduler } from './scheduler.ts';
import { Schedules } from './schedules.ts';
import { migrations } from './tables.ts';

export const schedules: Plugin = {
  name: 'schedules',
  migrations,
  setup(whelk) {
    const { config, store, log } = whelk;
    const schedules = new Schedules(whelk);
    const runner = new Runner(whelk);
    whelk.addOperations(scheduleOperations(whelk, schedules, runner));
    whelk.onRecover(() => runner.adoptOrphans());
    whelk.lead((signal) => new Scheduler(whelk, runner).run(signal));

    // A command that joins a shared database may have another config than the servers.
    if (!whelk.isServer && store.dialect === 'postgres') return;
    let following = Promise.resolve();
    const followConfig = (): Promise<void> => {
      following = following
        .then(() => schedules.followConfig())
        .catch((error) => log.error(error, "The config's schedules could not be stored"));
      return following;
    };
    whelk.onStart(followConfig);
    config.onChange(followConfig);
  },
};
