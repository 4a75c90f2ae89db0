import type { Command } from 'commander';

export function addWorkflows(_program: Command): void {}
