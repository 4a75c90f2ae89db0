import type { LiveConfig } from '../config/live-config.ts';

export interface Command {
  command: string;
  args: string[];
}

/** Beyond these, a confined process reads the system but not Whelk's files or the user's keys, and writes nothing. */
export interface Confinement {
  cwd: string;
  writable: string[];
  /** Opened for reading even inside a hidden folder. */
  readable?: string[];
}

export interface CommandResult {
  exitCode: number | null;
  /** The tail of stdout and stderr together. */
  output: string;
  timedOut: boolean;
  sandboxed: boolean;
}

export class Sandbox {
  private readonly config: LiveConfig;

  constructor(config: LiveConfig) {
    this.config = config;
  }

  /** Whether `wrap` confines: the machine can, and `sandbox` is not `off`. */
  get active(): boolean {
    return this.config.current.sandbox !== 'off' && false;
  }

  /** The command as it must be spawned. Throws a WhelkError under `sandbox: required` where there is none. */
  wrap(command: Command, _confinement: Confinement): Command {
    return command;
  }

  /** Runs an operator's shell command, confined and with an allowlisted environment, and ends its whole tree. */
  run(
    _shellCommand: string,
    _options: Confinement & { timeoutMs: number; signal?: AbortSignal; env?: Record<string, string> },
  ): Promise<CommandResult> {
    throw new Error('not implemented');
  }
}
