import type { Command } from 'commander';
import { withProjectsFile, withRunOptions } from '../fleet/options.ts';
import { commaList } from '../output.ts';

async function compare(_prompt: unknown, options: Record<string, unknown>, command: Command): Promise<void> {
  const { attend } = await import('../fleet/attend.ts');
  const { projects: file, project, brains = [], judge } = options;
  await attend(command, 'compare', { file, project, brains, judge });
}

export function addCompare(program: Command): void {
  withRunOptions(withProjectsFile(program.command('compare')))
    .description('Put one task to several brains at once, and show their answers side by side')
    .argument('[prompt]')
    .option('--brains <a,b,c>', 'such as claude,codex,native', commaList)
    .option('--project <name>', 'give each brain a worktree of this project, and verify its work')
    .option('--judge [brain]', 'have the default brain, or this one, rate agreement and support')
    .option('--timeout <time>', 'for each brain: seconds, or such as 15m')
    .option('--retry-failed', 'resume, and also ask the failed brains again')
    .action(compare);
}
