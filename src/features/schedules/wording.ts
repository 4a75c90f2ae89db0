import type { Definition } from './types.ts';

export function describeAction({ prompt, goal, workflow, operation }: Definition): string {
  if (goal) return `goal: ${goal.condition}`;
  return prompt ?? (workflow ? `workflow ${workflow.name}` : `operation ${operation?.name}`);
}
