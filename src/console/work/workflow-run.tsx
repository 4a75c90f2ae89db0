import type { ReactNode } from 'react';
import type { RunStep, WorkflowRun } from '../../features/workflows/run.ts';
import { change, useApi } from '../api/queries.ts';
import { ThreadLink } from '../chat/thread-link.tsx';
import { ApprovalCard } from '../inbox/approval-card.tsx';
import { Button } from '../ui/button.tsx';
import { Page, Section } from '../ui/page.tsx';
import { RichText } from '../ui/rich-text.tsx';
import { Loaded, Problem } from '../ui/states.tsx';
import { Status } from '../ui/status.tsx';
import { Facts } from '../ui/table.tsx';
import { Time } from '../ui/time.tsx';
import { useParam } from '../ui/use-param.ts';
import { factsOf } from './evidence.ts';
import { StepGraph } from './step-graph.tsx';

function Step({ id, status, subagent, depends_on, evidence, thread_id, error, output }: RunStep): ReactNode {
  return (
    <Section title={`Step ${id}`} actions={<Status of={status} />}>
      <Facts
        of={{
          After: depends_on.join(', '),
          Subagent: subagent,
          ...factsOf(evidence),
          Thread: thread_id && <ThreadLink id={thread_id} />,
        }}
      />
      {error && <Problem>{error}</Problem>}
      {output && <RichText text={output} />}
    </Section>
  );
}

function Details({
  steps,
  inputs,
  output,
  error,
  evidence,
  created_at,
  finished_at,
  thread_id,
}: WorkflowRun): ReactNode {
  const [chosen, choose] = useParam('step');
  const pending = useApi('approvals_list', {}).data?.approvals ?? [];
  const gates = pending.filter(({ id }) => steps.some(({ approval_id }) => approval_id === id));
  const step = steps.find(({ id }) => id === chosen);
  const given = Object.entries(inputs).map(([name, value]) => [
    `Input: ${name}`,
    <span key={name} className="two-lines">
      {value}
    </span>,
  ]);
  return (
    <>
      <Facts
        of={{
          ...Object.fromEntries(given),
          Started: <Time at={created_at} />,
          'Started by': thread_id && <ThreadLink id={thread_id} />,
          ...(finished_at !== null && factsOf(evidence)),
        }}
      />
      <StepGraph steps={steps} selected={step?.id} select={(id) => choose(id === chosen ? '' : id)} />
      {gates.map((gate) => (
        <ApprovalCard key={gate.id} approval={gate} />
      ))}
      {step ? <Step {...step} /> : error && <Problem>{error}</Problem>}
      {!step && output && (
        <Section title="Output">
          <RichText text={output} />
        </Section>
      )}
    </>
  );
}

export default function Run({ id }: { id: string }): ReactNode {
  const run = useApi('workflows_show', { id });
  return (
    <Page
      title={run.data?.name ?? 'Run'}
      parent={{ label: 'Workflows', href: '/work/workflows' }}
      badges={run.data && <Status of={run.data.status} />}
      actions={
        run.data?.finished_at === null && <Button onClick={() => change('workflows_cancel', { id })}>Stop</Button>
      }
    >
      <Loaded query={run}>{(data) => <Details {...data} />}</Loaded>
    </Page>
  );
}
