import type { Input } from '../api/operations.ts';
import { change } from '../api/queries.ts';
import { ask } from '../ui/ask.tsx';

export type Model = NonNullable<Input<'brains_choose'>['model']>;

/** `next` runs once the model is saved. */
export function askForModel(next?: () => void): void {
  ask({
    title: "The built-in loop's model",
    body: 'This replaces the model section of the config file.',
    fields: {
      provider: {
        label: 'Provider',
        options: { openai: 'OpenAI, or any compatible endpoint', anthropic: 'Anthropic' },
      },
      name: { label: 'Model' },
      base_url: { label: 'Endpoint', placeholder: 'http://127.0.0.1:11434/v1', optional: true },
      api_key: { label: 'API key', hint: 'Kept in .env, beside the config file.', type: 'password', optional: true },
    },
    action: 'Save',
    async run({ provider, name, base_url, api_key }) {
      const model = {
        provider: provider as Model['provider'],
        name,
        base_url: base_url || undefined,
        api_key: api_key || undefined,
      };
      await change('brains_choose', { model });
      next?.();
    },
  });
}

export function askForAgent(): void {
  ask({
    title: 'Add an agent',
    body: 'The command runs on the server whenever a thread uses this brain.',
    fields: {
      name: { label: 'Name', placeholder: 'mine' },
      mode: { label: 'Kind', options: { '': 'It speaks ACP', oneshot: 'A plain command, run once a turn' } },
      target: { label: 'Program, or the address of a remote agent', placeholder: 'my-agent' },
      args: { label: 'Arguments', hint: 'One a line.', lines: 3, optional: true },
    },
    action: 'Add',
    run({ name, mode, target, args }) {
      const place: Record<string, string> = /^(wss?|https?):\/\//i.test(target) ? { url: target } : { command: target };
      const list = args
        .split('\n')
        .map((line) => line.trim())
        .filter(Boolean);
      return change('agents_add', { name, settings: { ...place, ...(args && { args: list }), ...(mode && { mode }) } });
    },
  });
}
