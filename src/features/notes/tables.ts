import type { Kysely } from 'kysely';
import { type Migration, statements } from '../../store/migrate.ts';
import type { Tables } from '../../store/schema.ts';

export interface NoteRow {
  owner: string;
  /** The tab's name in lower case. */
  key: string;
  tab: string;
  content: string;
  version: number;
  updated_at: number;
}

/** Holds how to undo a change rather than its outcome, so that an append costs the same in a tab of any size. */
export interface ChangeRow {
  owner: string;
  key: string;
  version: number;
  mode: 'append' | 'replace' | 'revert';
  author: string;
  /** The version that reverting one step from here leads to; 0 is the empty tab. */
  parent: number;
  length_before: number;
  /** Null after an append, where the content before is the first `length_before` characters. */
  content_before: string | null;
  created_at: number;
}

export interface NoteTables {
  notes: NoteRow;
  note_changes: ChangeRow;
}

export type NoteDb = Kysely<Tables & NoteTables>;

export const migrations: Migration[] = [
  statements(
    `create table notes (
      owner text not null, key text not null, tab text not null, version integer not null,
      updated_at bigint not null, content text not null, primary key (owner, key))`,
    `create table note_changes (
      owner text not null, key text not null, version integer not null, mode text not null, author text not null,
      parent integer not null, length_before integer not null, created_at bigint not null, content_before text,
      primary key (owner, key, version), foreign key (owner, key) references notes (owner, key) on delete cascade)`,
  ),
];
