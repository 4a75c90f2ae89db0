import { expect } from 'vitest';
import { callTool } from './mock-model.ts';

let count = 0;

/** A word that no other test's message holds, since tests share a model. */
export const unique = (word) => `${word}-${++count}-x`;

/** Matches the requests for exactly this message, and not those that quote it. */
export const is =
  (text) =>
  ({ message }) =>
    message === text;

/** Has a brain call a tool, and returns the turn with what the model got back. Options are those of `send`. */
export async function brainCalls(whelk, name, input = {}, options = {}) {
  const message = unique(`call ${name}`);
  whelk.model.on(is(message), callTool(name, input));
  const turn = await whelk.send(message, options);
  expect(turn.error).toBeNull();
  return {
    turn,
    text: turn.answer,
    get json() {
      return JSON.parse(turn.answer);
    },
  };
}

/** Keeps the model from answering one message until `release`. `asked` resolves with its first request. */
export function holdReply(model, matcher, reply = 'released') {
  const [asked, released] = [Promise.withResolvers(), Promise.withResolvers()];
  model.on(matcher, async (request) => {
    asked.resolve(request);
    await released.promise;
    return reply;
  });
  return { asked: asked.promise, release: released.resolve };
}

export async function pendingApproval(whelk, title) {
  const find = async () => (await whelk.call('approvals_list')).approvals.find((each) => each.title.includes(title));
  await expect.poll(find).toBeDefined();
  return find();
}

export const turnsOf = async (whelk, id) => (await whelk.call('threads_transcript', { id })).turns;
