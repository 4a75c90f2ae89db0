import type { Command } from 'commander';

export function addProjects(_program: Command): void {}
