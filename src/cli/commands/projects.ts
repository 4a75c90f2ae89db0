import type { Command } from 'commander';
import type { Project, ProjectHealth } from '../../features/fleet/types.ts';
import { type FleetOptions, selectionOf, withSelection } from '../fleet/options.ts';
import { callAndJudge, callAndPrint, counted, table } from '../output.ts';

function describeProjects({ file, projects }: { file: string; projects: Project[] }): string {
  const rows = projects.map(({ name, agent, tags, path, verify }) => {
    return { name, agent: agent ?? 'default', tags: tags.join(',') || null, path, verify };
  });
  return table(rows, `${file} lists no projects.`);
}

function describeHealth({ projects }: { ok: boolean; projects: ProjectHealth[] }): string {
  const lines = projects.flatMap(({ name, agent, branch, problems, warnings }) => [
    `${problems.length > 0 ? 'FAIL' : 'ok  '}  ${name} (${[agent, branch].filter(Boolean).join(', ')})`,
    ...[...problems, ...warnings.map((warning) => `Note: ${warning}`)].map((text) => text.replace(/^/gm, '      ')),
  ]);
  const failing = projects.filter(({ problems }) => problems.length > 0).length;
  return [...lines, `${counted(projects.length, 'project')}, ${failing} with problems.`].join('\n');
}

export function addProjects(program: Command): void {
  withSelection(program.command('list'))
    .description('List the projects')
    .action((options: FleetOptions, command: Command) =>
      callAndPrint(command, 'fleet_projects', selectionOf(options), describeProjects),
    );
  withSelection(program.command('check'))
    .description("Check each project's path, git state and agent; exit 1 on a problem")
    .action((options: FleetOptions, command: Command) =>
      callAndJudge(command, 'fleet_check', selectionOf(options), describeHealth),
    );
}
