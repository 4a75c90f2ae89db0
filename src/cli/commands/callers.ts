import type { Command } from 'commander';

export function addCallers(_program: Command): void {}
