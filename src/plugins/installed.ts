import type { Whelk } from '../plugin.ts';

export async function setUpInstalledPlugins(_whelk: Whelk): Promise<void> {}
