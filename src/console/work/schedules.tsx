import { CalendarClock } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { Schedule } from '../../features/schedules/types.ts';
import { useApi } from '../api/queries.ts';
import { useBrainField } from '../brains/choices.ts';
import { Empty, Loaded } from '../ui/states.tsx';
import { Status } from '../ui/status.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { Time } from '../ui/time.tsx';
import { actionOf, askForSchedule, scheduleHref } from './schedule-form.tsx';
import { ScheduleMenu } from './schedule-menu.tsx';
import { WorkPage } from './work-page.tsx';

const COLUMNS: Column<Schedule>[] = [
  {
    title: 'Schedule',
    kind: 'main',
    cell: (schedule) => (
      <>
        <Link href={scheduleHref(schedule)}>{schedule.id}</Link>{' '}
        {schedule.owner !== 'operator' && <span className="tag">{schedule.owner}</span>}
        <small>
          <span className="two-lines">{actionOf(schedule.definition)}</span>
        </small>
      </>
    ),
  },
  { title: 'When', cell: ({ definition }) => <code title={definition.timezone}>{definition.when}</code> },
  {
    title: 'Next',
    cell: ({ status, nextAt }) => (status === 'active' ? <Time at={nextAt} /> : <Status of={status} />),
  },
  {
    title: 'Last run',
    cell: ({ lastRun }) =>
      lastRun ? (
        <span className="with-icon">
          <Status of={lastRun.status} /> <Time at={lastRun.at} />
        </span>
      ) : (
        'None yet'
      ),
  },
  { title: 'Actions', kind: 'actions', cell: (schedule) => <ScheduleMenu schedule={schedule} /> },
];

export default function Schedules(): ReactNode {
  const brain = useBrainField();
  return (
    <WorkPage add={{ label: 'Add a schedule', run: () => askForSchedule(brain) }}>
      <Loaded query={useApi('schedules_list', {})}>
        {({ schedules, total }) => (
          <>
            <Table
              label="Schedules"
              rows={schedules}
              keyOf={scheduleHref}
              columns={COLUMNS}
              empty={
                <Empty icon={CalendarClock} title="No schedules yet">
                  A schedule sends the agent a prompt at set times. Add one here, or ask the agent to.
                </Empty>
              }
            />
            {total > schedules.length && (
              <small>
                These are the next {schedules.length} to run, of {total}.
              </small>
            )}
          </>
        )}
      </Loaded>
    </WorkPage>
  );
}
