import { randomUUID } from 'node:crypto';
import type { ToolCallUpdate } from '@agentclientprotocol/sdk';
import type { PresetName } from '../../config/sections/agents.ts';
import { programPath } from '../../installation.ts';
import { type Preset, SERVER_NAME } from './preset.ts';

const after = (prefix: string, name: unknown): string | undefined =>
  typeof name === 'string' && name.startsWith(prefix) ? name.slice(prefix.length) : undefined;

/** A shell command can be given any title, but not another kind. */
function byLabel({ name, title, kind, locations }: ToolCallUpdate): string | undefined {
  if ((kind ?? 'other') !== 'other' || locations?.length) return undefined;
  return new RegExp(`^(?:mcp[_.]+)?${SERVER_NAME}[_./:-]+(\\w+)$`).exec(name ?? title ?? '')?.[1];
}

/** For an agent that Whelk knows nothing about. */
export const CUSTOM: Preset = {
  title: 'Custom agent',
  args: [],
  tested: false,
  sessionsPerProcess: 1,
  loginAdvice: 'It runs in a home folder of its own, so name its login files under `login`, or its key under `env`',
  ensures: [],
  usesClientTools: true,
  patienceMs: 50_000,
  whelkTool: byLabel,
};

export const PRESETS: Record<PresetName, Preset> = {
  claude: {
    title: 'Claude Code',
    command: 'claude-agent-acp',
    args: [],
    package: '@agentclientprotocol/claude-agent-acp@0.117.1',
    tested: true,
    sessionsPerProcess: 4,
    loginAdvice: 'Run `claude /login`, or put CLAUDE_CODE_OAUTH_TOKEN or ANTHROPIC_API_KEY under `env`',
    login: ['.claude/.credentials.json'],
    inherits: ['CLAUDE_CODE_OAUTH_TOKEN'],
    env: ({ env }) => ({ CLAUDE_CODE_MAX_RETRIES: '1', ENABLE_TOOL_SEARCH: 'false', DISABLE_AUTOUPDATER: '1', ...env }),
    settings: { path: '.claude/settings.json', carried: ['model', 'env', 'forceLoginMethod'] },
    sessionMeta: (access) => ({
      claudeCode: {
        options: {
          // Otherwise `@/any/file` in a message is read and sent to the model, unasked.
          verbatimPrompts: true,
          ...(access !== 'workspace' && { tools: access === 'read' ? ['Read', 'Glob', 'Grep'] : [] }),
        },
      },
    }),
    mode: 'default',
    ensures: ['tools', 'read'],
    whelkTool: ({ name }) => after(`mcp__${SERVER_NAME}__`, name),
  },
  codex: { ...CUSTOM, title: 'Codex', command: 'codex-acp', package: '@agentclientprotocol/codex-acp@2.14.1' },
  gemini: { ...CUSTOM, title: 'Gemini CLI', command: 'gemini', args: ['--acp'], package: '@google/gemini-cli@0.72.0' },
  opencode: {
    ...CUSTOM,
    title: 'OpenCode',
    command: 'opencode',
    args: ['acp'],
    package: 'opencode-ai@1.19.5',
    env: () => ({ OPENCODE_SERVER_PASSWORD: randomUUID() }),
  },
  copilot: {
    ...CUSTOM,
    title: 'GitHub Copilot CLI',
    command: 'copilot',
    args: ['--acp'],
    package: '@github/copilot@1.0.102',
  },
  qwen: { ...CUSTOM, title: 'Qwen Code', command: 'qwen', args: ['--acp'], package: '@qwen-code/qwen-code@0.24.4' },
  proto: { ...CUSTOM, title: 'proto', command: 'proto', args: ['--acp'] },
  echo: {
    ...CUSTOM,
    title: 'Echo (no model: it repeats what it is sent)',
    command: process.execPath,
    args: [programPath('echo-agent')],
    tested: true,
    sessionsPerProcess: 64,
    ensures: ['tools', 'read'],
  },
};
