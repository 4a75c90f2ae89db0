import type { Session, SessionSpec } from '../../turns/brain.ts';
import type { BrainHost } from '../host.ts';
import { Conversation } from './conversation.ts';
import { ConversationCache } from './conversation-cache.ts';
import type { Endpoint } from './endpoint.ts';
import { runLoop } from './graph.ts';
import { userMessage } from './messages.ts';
import { Model } from './model.ts';
import { createChat } from './providers.ts';
import { Run } from './run.ts';

/** The native brain, once it has loaded. */
export class Engine {
  private readonly host: BrainHost;
  private readonly cache = new ConversationCache();
  private model: { key: string; ready: Promise<Model> } | undefined;

  constructor(host: BrainHost) {
    this.host = host;
  }

  async open(spec: SessionSpec, endpoint: Endpoint): Promise<Session> {
    const model = await this.modelAt(endpoint);
    const conversation = await this.conversationOf(spec);
    conversation.advance();
    const { seq } = spec;
    return {
      get token() {
        return conversation.token;
      },
      resumed: spec.resume !== undefined,
      holdsPrefix: true,
      workspace: undefined,
      sandboxed: false,
      prompt: async (prompt, host) => {
        conversation.addTurns(prompt.missed);
        conversation.add(seq, userMessage(prompt));
        const limits = this.host.config.current.native;
        const run = new Run({ model, conversation, system: spec.prefix, tools: spec.tools, seq, limits, host });
        await runLoop(run, host.signal);
        conversation.advance();
        this.cache.put(spec.threadId, conversation);
        return { forgot: run.forgot };
      },
      release() {},
    };
  }

  dismiss(threadId: string): void {
    this.cache.take(threadId);
  }

  async stop(): Promise<void> {}

  private modelAt(endpoint: Endpoint): Promise<Model> {
    const key = JSON.stringify(endpoint);
    if (this.model?.key !== key)
      this.model = { key, ready: createChat(endpoint).then((chat) => new Model(chat, endpoint)) };
    return this.model.ready;
  }

  private async conversationOf({ threadId, resume, history }: SessionSpec): Promise<Conversation> {
    const cached = this.cache.take(threadId);
    if (resume === undefined) return new Conversation();
    return cached?.token === resume ? cached : Conversation.restore(resume, history);
  }
}
