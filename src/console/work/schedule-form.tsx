import type { ReactNode } from 'react';
import { navigate } from 'wouter/use-browser-location';
import type { Definition, Schedule } from '../../features/schedules/types.ts';
import { change, useApi } from '../api/queries.ts';
import { ask, type Field } from '../ui/ask.tsx';
import { useSettled } from '../ui/search-box.tsx';

export const scheduleHref = ({ id, owner }: Schedule): string =>
  `/work/schedules/${encodeURIComponent(id)}${owner === 'operator' ? '' : `?owner=${owner}`}`;

export function actionOf({ prompt, goal, workflow, operation }: Definition): string {
  return (
    prompt ??
    (goal ? `Goal: ${goal.condition}` : workflow ? `Workflow: ${workflow.name}` : `Operation: ${operation?.name}`)
  );
}

/** Times on the clock of the schedule's own zone. */
export function NextTimes({ next, timezone }: { next: number[]; timezone: string }): ReactNode {
  const style = { weekday: 'short', month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' } as const;
  const format = new Intl.DateTimeFormat(undefined, { ...style, timeZone: timezone });
  return (
    <ol className="row wrap" aria-label="Next times">
      {next.map((time) => (
        <li key={time} className="tag">
          {format.format(time)}
        </li>
      ))}
    </ol>
  );
}

function Preview(typed: { when?: string; timezone?: string }): ReactNode {
  const when = useSettled(typed.when ?? '');
  const timezone = useSettled(typed.timezone) || undefined;
  const { data, error } = useApi('schedules_preview', { when, timezone }, { enabled: when !== '' });
  return <div aria-live="polite">{error ? <small>{error.message}</small> : data && <NextTimes {...data} />}</div>;
}

/** A webhook's secret headers never reach the console, so saving such a schedule from here would drop them. */
export const isEditable = ({ origin, definition: { prompt, webhook } }: Schedule): boolean =>
  origin === 'operator' && prompt !== undefined && Object.keys(webhook?.headers ?? {}).length === 0;

export function askForSchedule(runtime: Field, earlier?: Definition): void {
  ask({
    title: earlier ? `Edit ${earlier.id}` : 'Add a schedule',
    fields: {
      ...(!earlier && { id: { label: 'Name', placeholder: 'morning-brief' } }),
      prompt: { label: 'Prompt', initial: earlier?.prompt, lines: 3 },
      runtime,
      when: {
        label: 'When',
        initial: earlier?.when,
        placeholder: '0 8 * * 1-5',
        hint: 'A cron expression, or an ISO time to run once.',
      },
      timezone: { label: 'Time zone', initial: earlier?.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone },
    } as Record<'id' | 'prompt' | 'runtime' | 'when' | 'timezone', Field>,
    preview: (values) => <Preview {...values} />,
    action: 'Save',
    async run(values) {
      const changes = { ...values, runtime: values.runtime || undefined, replace: earlier !== undefined };
      navigate(scheduleHref(await change('schedules_create', { ...earlier, ...changes })));
    },
  });
}
