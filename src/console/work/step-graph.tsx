import type { ReactNode } from 'react';
import type { RunStep } from '../../features/workflows/run.ts';
import { sentence } from '../ui/format.ts';
import { Scrolls } from '../ui/plain-text.tsx';
import { toneOf } from '../ui/status.tsx';

const NODE = { width: 172, height: 56 };
const GAP = { x: 56, y: 20 };

interface Point {
  x: number;
  y: number;
}

/** A step stands one column to the right of the last that it needs. Recipes have no cycles. */
function layOut(steps: RunStep[]): { at: Map<string, Point>; width: number; height: number } {
  const needs = new Map(steps.map(({ id, depends_on }) => [id, depends_on]));
  const depths = new Map<string, number>();
  const depthOf = (id: string): number => {
    if (!depths.has(id)) depths.set(id, Math.max(-1, ...(needs.get(id) ?? []).map(depthOf)) + 1);
    return depths.get(id) as number;
  };
  const columns = Map.groupBy(needs.keys(), depthOf);
  const rows = Math.max(...[...columns.values()].map((ids) => ids.length));
  const [across, down] = [NODE.width + GAP.x, NODE.height + GAP.y];
  const at = new Map<string, Point>();
  for (const [depth, ids] of columns) {
    for (const [row, id] of ids.entries()) at.set(id, { x: depth * across, y: (row + (rows - ids.length) / 2) * down });
  }
  return { at, width: columns.size * across - GAP.x, height: rows * down - GAP.y };
}

function edge(from: Point, to: Point): string {
  const [x1, y1, x2, y2] = [from.x + NODE.width, from.y + NODE.height / 2, to.x, to.y + NODE.height / 2];
  // One that passes a column dips between its rows, so that it does not seem to end at a step there.
  const dip = x2 - x1 > GAP.x ? NODE.height : 0;
  return `M${x1} ${y1}C${x1 + GAP.x / 2} ${y1 + dip} ${x2 - GAP.x / 2} ${y2 + dip} ${x2} ${y2}`;
}

export function StepGraph({
  steps,
  selected,
  select,
}: {
  steps: RunStep[];
  selected?: string;
  select(id: string): void;
}): ReactNode {
  const { at, width, height } = layOut(steps);
  const placeOf = (id: string): Point => at.get(id) as Point;
  return (
    <Scrolls className="graph">
      <div style={{ width, height }}>
        <svg width={width} height={height} aria-hidden="true">
          {steps.flatMap(({ id, depends_on, status }) =>
            depends_on.map((need) => (
              <path key={`${need} ${id}`} d={edge(placeOf(need), placeOf(id))} data-status={status} />
            )),
          )}
        </svg>
        {steps.map(({ id, status, depends_on }) => (
          <button
            key={id}
            type="button"
            className="card"
            style={{ ...NODE, left: placeOf(id).x, top: placeOf(id).y }}
            data-tone={toneOf(status)}
            aria-pressed={id === selected}
            title={depends_on.length > 0 ? `After ${depends_on.join(', ')}` : undefined}
            onClick={() => select(id)}
          >
            <strong className="clip">{id}</strong>
            <small className="row">
              <span className="dot" data-tone={toneOf(status)} /> {sentence(status)}
            </small>
          </button>
        ))}
      </div>
    </Scrolls>
  );
}
