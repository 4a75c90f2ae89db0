// `whelk/plugin`: all that a plugin imports. It shares its code with the running server.
export { sql } from 'kysely';
export * as z from 'zod';
export { duration } from '../config/fields.ts';
export { type ErrorCode, WhelkError } from '../errors.ts';
export type { Whelk } from '../plugin.ts';
export { type Migration, statements } from '../store/migrate.ts';
export { withTables } from '../store/store.ts';
export { TurnFailure } from '../turns/brain.ts';
export type { Caller } from '../turns/callers.ts';
export type { ContextItem, Part, TurnEvent } from '../turns/events.ts';
export type { ActiveTurn, Hooks, SlashCommand, Verifier } from '../turns/hooks.ts';
export { type CallContext, type Operation, operation } from '../turns/operations.ts';
export { inheritedSettings } from '../turns/rights.ts';
export type { Thread } from '../turns/thread.ts';
export type { Turn } from '../turns/turn.ts';
export { definePlugin, type PluginDefinition } from './definition.ts';
