import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import type { TranscriptTurn } from '../../features/threads/transcript.ts';
import { call } from '../api/client.ts';
import { queryClient } from '../api/queries.ts';

const PAGE = 20;

interface Transcript {
  turns: UseQueryResult<TranscriptTurn[]>;
  loadEarlier(): Promise<void>;
}

/** A finished turn never changes, so those up to the first unfinished one are not read again. */
function settledThrough(turns: TranscriptTurn[]): number {
  const open = turns.find(({ finishedAt }) => finishedAt === null);
  return open ? open.seq - 1 : (turns.at(-1)?.seq ?? 0);
}

/** A thread's newest turns, or those before a place, and as many earlier ones as were asked for. */
export function useTranscript(id: string, before: number | undefined): Transcript {
  // Events name their thread, and make stale whatever holds its id.
  const queryKey = [`transcript:${id}`, before];
  const held = (): TranscriptTurn[] => queryClient.getQueryData(queryKey) ?? [];
  const turns = useQuery({
    queryKey,
    structuralSharing: false,
    gcTime: 60_000,
    async queryFn({ signal }): Promise<TranscriptTurn[]> {
      const after = settledThrough(held());
      const limit = held().length === 0 ? PAGE : 200;
      const { turns: news } = await call('threads_transcript', { id, after, before, limit }, signal);
      const leavesGap = news[0] !== undefined && news[0].seq > after + 1;
      return leavesGap ? news : [...held().filter(({ seq }) => seq <= after), ...news];
    },
  });
  async function loadEarlier(): Promise<void> {
    const first = held()[0]?.seq;
    const { turns: earlier } = await call('threads_transcript', { id, before: first, limit: PAGE });
    if (held()[0]?.seq === first) queryClient.setQueryData(queryKey, [...earlier, ...held()]);
  }
  return { turns, loadEarlier };
}
