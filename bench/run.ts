// Runs every benchmark in bench/rows, or those named: npm run bench -- turns recall
import { readdirSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { basename, join } from 'node:path';

const known = readdirSync(join(import.meta.dirname, 'rows')).map((file) => basename(file, '.ts'));
const args = process.argv.slice(2);
const named = args.filter((arg) => known.includes(arg));

console.log(`${cpus()[0]?.model}, ${availableParallelism()} cores, Node ${process.version}`);
for (const name of named.length > 0 ? named : known) {
  console.log(`\n## ${name}\n`);
  const { default: run } = await import(`./rows/${name}.ts`);
  await run(args.filter((arg) => !known.includes(arg)));
}
