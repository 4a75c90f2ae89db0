import { type Issue, timeOf } from './issue.ts';
import type { BeadRow } from './tables.ts';

export interface Bead {
  issue: Issue;
  claim: { until: number; turnId: string | null } | undefined;
  place: number;
  /** It waits on an unclosed bead, or its parent is blocked. */
  blocked: boolean;
}

export interface BeadSummary {
  id: string;
  title: string;
  status: string;
  priority: number;
  issue_type: string;
  assignee?: string;
  labels?: string[];
  /** The beads that must close first. */
  depends_on?: string[];
  blocked?: true;
  defer_until?: string;
  lease_until?: string;
}

export type BeadDetail = Issue & Pick<BeadSummary, 'depends_on' | 'blocked' | 'lease_until'>;

export function released(bead: Bead): Bead {
  return { ...bead, claim: undefined, issue: { ...bead.issue, status: 'open', assignee: undefined } };
}

/** A lease that has run out needs no sweep: the bead reads as open again. */
export function toBead(row: BeadRow): Bead {
  const claim = row.lease_until === null ? undefined : { until: row.lease_until, turnId: row.claim_turn };
  const bead = { issue: JSON.parse(row.issue), claim, place: row.place, blocked: row.blocked === 1 };
  return claim && claim.until <= Date.now() ? released(bead) : bead;
}

export function toRow(owner: string, { issue, claim, place, blocked }: Bead): BeadRow {
  const claimable = issue.status === 'open' || claim !== undefined;
  return {
    owner,
    id: issue.id,
    issue: JSON.stringify(issue),
    lease_until: claim?.until ?? null,
    claim_turn: claim?.turnId ?? null,
    status: issue.status,
    priority: issue.priority,
    place,
    ready_at: claimable ? Math.max(timeOf(issue.defer_until), claim?.until ?? 0) : null,
    blocked: Number(blocked),
  };
}

function standingOf({ issue, claim, blocked }: Bead): Pick<BeadSummary, 'depends_on' | 'blocked' | 'lease_until'> {
  const waits = issue.dependencies?.filter(({ type }) => type === 'blocks').map((link) => link.depends_on_id);
  return {
    depends_on: waits?.length ? waits : undefined,
    blocked: blocked || undefined,
    lease_until: claim && new Date(claim.until).toISOString(),
  };
}

/** Without empty fields, because models pay for each. */
export function summaryOf(bead: Bead): BeadSummary {
  const { id, title, status, priority, issue_type, assignee, labels, defer_until } = bead.issue;
  return {
    id,
    title,
    status,
    priority,
    issue_type,
    assignee: assignee || undefined,
    labels: labels?.length ? labels : undefined,
    defer_until: defer_until ?? undefined,
    ...standingOf(bead),
  };
}

export function detailOf(bead: Bead): BeadDetail {
  return { ...bead.issue, ...standingOf(bead) };
}
