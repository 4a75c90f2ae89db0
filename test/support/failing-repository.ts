import { join } from 'node:path';

export const TEST_COMMAND = 'node sum.test.js';
export const sumWith = (operator) => `export const sum = (a, b) => a ${operator} b;\n`;

/** A small project whose one test fails until `sum.js` adds. Returns its directory. */
export function failingRepository(whelk, name) {
  const files = {
    'package.json': '{"type": "module"}',
    'sum.js': sumWith('-'),
    'sum.test.js': `import { sum } from './sum.js';\nconsole.log('sum(2, 3) is', sum(2, 3));\nprocess.exit(sum(2, 3) === 5 ? 0 : 1);\n`,
  };
  for (const [path, text] of Object.entries(files)) whelk.write(`${name}/${path}`, text);
  return join(whelk.dir, name);
}
