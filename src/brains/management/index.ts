import type { Plugin } from '../../plugin.ts';
import type { BrainRegistry } from '../registry.ts';

export function brainManagement(_brains: BrainRegistry): Plugin {
  return { name: 'brains', setup() {} };
}
