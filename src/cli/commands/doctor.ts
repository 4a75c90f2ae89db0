import type { Command } from 'commander';
import type { BrainTest, Check, DoctorReport } from '../../brains/management/api.ts';
import { callAndJudge } from '../output.ts';

const MARKS: Record<Check['status'], string> = { ok: '✓', warn: '!', fail: '✗', skip: '-' };

function describeCheck({ name, status, detail, fix }: Check): string {
  return `  ${MARKS[status]} ${name.padEnd(10)} ${[detail, fix]
    .filter(Boolean)
    .join('\n')
    .replaceAll('\n', `\n${' '.repeat(15)}`)}`;
}

export const describeTest = ({ runtime, checks }: BrainTest): string =>
  [runtime, ...checks.map(describeCheck)].join('\n');

const describeReport = ({ checks, brains }: DoctorReport): string =>
  [describeTest({ runtime: 'Whelk', ok: true, checks }), ...brains.map(describeTest)].join('\n\n');

export function addDoctor(program: Command): void {
  program
    .command('doctor')
    .description('Check the config, the store and the sandbox, and put one short question to each brain in use')
    .action((_options: object, command: Command) => callAndJudge(command, 'doctor', {}, describeReport));
}
