import { createInterface } from 'node:readline/promises';

/** Asks on the terminal, and leaves it as it was. */
export async function askOnce(question: string, signal?: AbortSignal): Promise<string> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // While it reads a line, the terminal does not turn Ctrl-C into a signal.
  terminal.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
  const answer = await terminal.question(question, { signal }).finally(() => terminal.close());
  return answer.trim();
}
