import type { Command } from 'commander';

export function addSchedules(_program: Command): void {}
