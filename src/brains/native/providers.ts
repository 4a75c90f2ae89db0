import type { BaseChatModel } from '@langchain/core/language_models/chat_models';
import type { Endpoint } from './endpoint.ts';

/** Local endpoints need no key, but both clients refuse to start without one. */
const NO_KEY = 'none';

function commonFields({ name, api_key, max_tokens, temperature }: Endpoint) {
  return { model: name, apiKey: api_key || NO_KEY, maxTokens: max_tokens, temperature, maxRetries: 0 };
}

async function openai(endpoint: Endpoint): Promise<BaseChatModel> {
  const { ChatOpenAICompletions } = await import('@langchain/openai');
  class Compatible extends ChatOpenAICompletions {
    /** Some compatible endpoints never name the role, and some send thoughts as `reasoning`. */
    protected override _convertCompletionsDeltaToBaseMessageChunk(
      ...[delta, raw]: Parameters<
        InstanceType<typeof ChatOpenAICompletions>['_convertCompletionsDeltaToBaseMessageChunk']
      >
    ) {
      const reasoning_content = delta.reasoning_content ?? delta.reasoning;
      return super._convertCompletionsDeltaToBaseMessageChunk({ ...delta, reasoning_content }, raw, 'assistant');
    }
  }
  return new Compatible({
    ...commonFields(endpoint),
    modelKwargs: endpoint.extra_body,
    configuration: { baseURL: endpoint.base_url },
  });
}

async function anthropic(endpoint: Endpoint): Promise<BaseChatModel> {
  const { ChatAnthropic } = await import('@langchain/anthropic');
  return new ChatAnthropic({
    ...commonFields(endpoint),
    invocationKwargs: endpoint.extra_body,
    // The client adds the version itself.
    anthropicApiUrl: endpoint.base_url.replace(/(\/v1)?\/*$/, ''),
    // Or it would send ANTHROPIC_AUTH_TOKEN from the environment to any endpoint.
    clientOptions: { authToken: null },
  });
}

/** Loads only the provider that is used. */
export function createChat(endpoint: Endpoint): Promise<BaseChatModel> {
  return { openai, anthropic }[endpoint.provider](endpoint);
}
