import type { Command } from 'commander';

export function addBeads(_program: Command): void {}
