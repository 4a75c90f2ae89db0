import type { Command } from 'commander';

export function addNotes(_program: Command): void {}
