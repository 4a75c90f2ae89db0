import type { Command } from 'commander';
import { withProjectsFile, withRunOptions } from '../fleet/options.ts';

async function loop(_project: unknown, options: Record<string, unknown>, command: Command): Promise<void> {
  const { attend } = await import('../fleet/attend.ts');
  const limits = {
    max_iterations: options.maxIter,
    rotate: options.rotate,
    stall: options.stall,
    focus: options.focus,
    budget_usd: options.budget,
    analyze_timeout: options.analyzeTimeout,
    implement_timeout: options.implementTimeout,
    verify_timeout: options.verifyTimeout,
  };
  await attend(command, 'loop', { file: options.projects }, limits);
}

export function addLoop(program: Command): void {
  withRunOptions(withProjectsFile(program.command('loop')))
    .description('Improve a project on its own branch, one verified commit at a time')
    .argument('[project]')
    .option('--max-iter <count>', 'its cap (default: 20)')
    .option('--rotate <count>', "iterations before the agent's session is replaced (default: 5)")
    .option('--stall <count>', 'end after this many iterations in a row without a commit (default: 5)')
    .option('--budget <usd>', 'end once the agent has reported this cost')
    .option('--focus <text>', 'what to concentrate on')
    .option('--agent <name>', "in place of the project's own")
    .option('--analyze-timeout <time>', 'seconds, or such as 15m (default: 5m)')
    .option('--implement-timeout <time>', '(default: 15m)')
    .option('--verify-timeout <time>', '(default: 10m)')
    .action(loop);
}
