// An installation that has been used for a while, through its own doors. Everything in it is made up.
import { setTimeout as sleep } from 'node:timers/promises';
import { a2aClient } from '../support/a2a.ts';
import { makeRepositories, writeProjects } from '../support/fleet.ts';
import { callTool, forever } from '../support/mock-model.ts';
import { scriptedAgent, startWhelk } from '../support/whelk.ts';

const PERSONA = `# Periwinkle

You are the engineering assistant of a small team that runs a tide-forecast service.

- Be brief, and say what you checked.
- Ask before anything that touches production.
- Track follow-up work as beads.`;

const BEFORE = `export async function deliver(hook: Webhook) {
  for (let attempt = 0; attempt < 5; attempt++) {
    if (await post(hook)) return;
    await sleep(1000);
  }
}
`;
const AFTER = BEFORE.replace('sleep(1000)', 'sleep(backoff(attempt))');

const ANSWER = `The retries were **one second apart**, so all five fell inside the provider's 30-second outage. They now back off:

\`\`\`ts
const backoff = (attempt: number) => 2 ** attempt * 4000 + Math.random() * 1000;
\`\`\`

The last retry comes after about a minute. I filed a bead for the dead-letter queue.`;

const COMPARISON = `## Storage options

| Option | Write cost | Fits when |
|---|---|---|
| Postgres partitions | Low | Queries are by station and month |
| Parquet files | Lowest | Readings are only scanned |

1. Keep the last 90 days in \`readings\`.
2. Move older months to Parquet.

> Measure the nightly import before changing anything.`;

const FACTS = [
  ['Webhook deliveries must be retried for at least a minute before they count as failed.', 'billing'],
  ['Releases go out on Tuesdays, never on a Friday.', 'process'],
  ['The staging database is restored from production every Sunday night.', 'infrastructure'],
  ['Tide heights are stored in millimetres above chart datum.', 'data'],
  ['Pull requests should be small, with the reason in the first line.', 'process'],
];

const RELEASE = `description: Check a release, and announce it once a person agrees
inputs: [{ name: version, required: true }]
steps:
  - { id: changes, prompt: "List what changed in {{ inputs.version }}" }
  - { id: risks, prompt: "Review the migrations of {{ inputs.version }}" }
  - { id: announce, gate: human, depends_on: [risks], prompt: "Announce this: {{ steps.changes.output }}" }
  - { id: follow-up, depends_on: [announce], prompt: File beads for what is left }
`;

const usage = (costUsd) => ({ input: Math.round(costUsd * 190_000), output: Math.round(costUsd * 9000), costUsd });
const update = (input) => ({ name: 'acp_update', input });
const tool = (toolCallId, kind, title, more) =>
  update({ sessionUpdate: 'tool_call', toolCallId, kind, title, status: 'completed', ...more });
const plan = (steps, done) =>
  update({
    sessionUpdate: 'plan',
    entries: steps.map((content, index) => ({
      content,
      priority: 'medium',
      status: index < done ? 'completed' : index === done ? 'in_progress' : 'pending',
    })),
  });

function script(model) {
  model.on(() => true, { text: 'Done. Nothing needs your attention.', usage: usage(0.012) });
  model.on('webhook retries', ({ results }) =>
    results.length > 0
      ? { text: ANSWER, usage: usage(0.031) }
      : {
          thought: 'The failures cluster inside one outage, so the spacing of retries is the first thing to check.',
          usage: usage(0.017),
          calls: [
            tool('read', 'read', 'Read src/webhooks/deliver.ts', {
              rawInput: { path: 'src/webhooks/deliver.ts' },
              rawOutput: BEFORE,
            }),
            tool('edit', 'edit', 'Edit src/webhooks/deliver.ts', {
              content: [{ type: 'diff', path: 'src/webhooks/deliver.ts', oldText: BEFORE, newText: AFTER }],
            }),
            { name: 'beads_create', input: { title: 'Add a dead-letter queue for webhooks', priority: 1 } },
          ],
        },
  );
  model.on('Node 24', ({ results }) =>
    results.length > 0
      ? { text: 'Pinned Node 24 in `.nvmrc`, and said so in the README.', usage: usage(0.02) }
      : {
          calls: Object.entries({ '.nvmrc': '24\n', 'README.md': '# Service\n\nNeeds Node 24.\n' }).map(
            ([path, content]) => ({ name: 'write_file', input: { path, content } }),
          ),
        },
  );
  model.on('to staging', callTool('shell', { command: 'npm run deploy -- --env staging' }));
  model.on('old readings', { text: COMPARISON, usage: usage(0.044) });
  model.on('in two lines', ({ model: name }) =>
    name === 'native'
      ? { status: 401, error: 'The API key was rejected' }
      : 'Keep recent readings in Postgres.\nArchive the rest as Parquet.',
  );
  model.on(
    'release notes',
    callTool('ask_human', {
      question: 'Should the notes mention the API change?',
      choices: ['Yes, at the top', 'Leave it out'],
    }),
  );
  model.on('Upgrade', ({ results }) =>
    results.length > 0
      ? { text: 'The driver is updated. Running the tests now', until: forever }
      : { calls: [plan(['Read the changelog', 'Update the driver', 'Run the tests', 'Open a pull request'], 2)] },
  );
}

async function addThreads(whelk) {
  const send = (text, options) => whelk.send(text, { source: 'console', ...options });
  const until = async (status, text, options) =>
    whelk.follow((await send(text, { wait: false, ...options })).id, (turn) => turn.status === status);
  await (await a2aClient(whelk, { token: 'billing-token' })).send('Which invoices failed to send this week?');
  await send('Where should we keep old readings?', { thread: 'storage', runtime: 'acp:reviewer' });
  await send('Sum that up in two lines.', { thread: 'storage', runtime: 'native' });
  await until('waiting', 'Draft the release notes for 2.4', { thread: 'notes' });
  await until('running', 'Upgrade the Postgres driver', { thread: 'upgrade' });
  await send('Then check the migration scripts too.', { thread: 'upgrade', wait: false });
  await send('Why did the webhook retries all fail last night? Fix it.', { thread: 'retries' });
  await whelk.call('threads_rename', { id: 'retries', title: 'Webhook retries' });
  await until('waiting', 'Ship it to staging.', { thread: 'retries' });
}

async function addMemory(whelk) {
  const ids = [];
  for (const [content, domain] of FACTS) ids.push((await whelk.call('memory_ingest', { content, domain })).id);
  await whelk.call('memory_share', { id: ids[3] });
  const data = btoa('# Runbook\n\n## Gauge offline\n\nWait ten minutes, then mark the station as estimated.');
  await whelk.call('memory_ingest_document', { source: 'runbook.md', data });
  return (await whelk.call('memory_edit', { id: ids[1], content: 'Releases go out on Wednesdays, never on a Friday.' }))
    .id;
}

async function addUnattended(whelk) {
  const prompt = "Summarise yesterday's alerts and the open pull requests.";
  await whelk.call('schedules_create', { id: 'morning-brief', when: '0 8 * * 1-5', timezone: 'Europe/Berlin', prompt });
  await whelk.call('schedules_create', {
    id: 'dependency-audit',
    when: '30 6 * * 1',
    prompt: 'Check for vulnerable dependencies.',
  });
  await whelk.call('schedules_pause', { id: 'dependency-audit' });
  await whelk.call('schedules_run', { id: 'morning-brief', wait: true });
  const command =
    'test -e ran && echo "42 passed" || { touch ran; echo "FAIL import/gaps: expected 24 readings, got 23"; exit 1; }';
  await whelk.reconfigure({ verifiers: { tests: { command } } });
  return (
    await whelk.call('goals_start', {
      condition: 'The importer tests pass on a clock change',
      verifier: 'tests',
      wait: true,
    })
  ).id;
}

async function addWork(whelk) {
  const add = async (title, more) => (await whelk.call('beads_create', { title, ...more })).id;
  const description =
    'The gauge at the north pier reports in **centimetres**.\n\n- [x] Confirm with the raw feed\n- [ ] Convert on import';
  const bead = await add('Convert the north pier readings', { description, priority: 0, issue_type: 'bug' });
  await add('Backfill last month for the north pier', { depends_on: [bead] });
  await add('Document the forecast endpoint', { priority: 3 });
  await whelk.call('beads_claim', { issue_id: bead });
  await whelk.call('beads_update', {
    issue_id: bead,
    comment: 'Only readings since the firmware update are affected.',
  });
  await whelk.call('beads_close', {
    issue_id: await add('Rotate the staging certificate'),
    reason: 'Renewed for a year.',
  });
  await whelk.call('notes_write', { tab: 'Architecture', content: COMPARISON });
  await whelk.call('notes_write', { tab: 'On call', content: 'Nothing open.' });
  const { id } = await whelk.call('workflows_start', { name: 'release', inputs: { version: '2.4' } });
  while ((await whelk.call('workflows_show', { id })).status === 'running') await sleep(50);
  return { bead, run: id };
}

async function addFleet(whelk) {
  const projects = makeRepositories(whelk, ['forecast-api', 'gauge-importer'], {
    '.nvmrc': '22\n',
    'README.md': '# Service\n\nNeeds Node 22.\n',
  });
  const checks = ['grep -q 24 .nvmrc', 'sh -c "echo 1 test failed: import/gaps; exit 1"'];
  writeProjects(
    whelk,
    projects.map((project, index) => ({ ...project, tags: ['backend'], verify: checks[index] })),
  );
  return (await whelk.call('fleet_start', { prompt: 'Move to Node 24', all: true, approvals: 'all' })).id;
}

/** Returns the server, and the address of every view by name. */
export async function startLivedIn() {
  const whelk = await startWhelk({
    files: { 'soul/SOUL.md': PERSONA, 'soul/workflows/release.yaml': RELEASE },
    config: (model) => ({
      name: 'Periwinkle',
      agent_runtime: 'acp:coder',
      fallback: ['acp:reviewer'],
      acp: {
        agents: {
          scripted: null,
          second: null,
          coder: { ...scriptedAgent(model, 'coder'), sessions_per_process: 20 },
          reviewer: scriptedAgent(model, 'reviewer'),
        },
      },
      permissions: { execute: 'ask' },
      budgets: { daily_usd: 2, daily_turns: 200 },
      callers: { billing: { token: 'billing-token' } },
    }),
  });
  script(whelk.model);
  const fact = await addMemory(whelk);
  const goal = await addUnattended(whelk);
  const { bead, run } = await addWork(whelk);
  const fleetRun = await addFleet(whelk);
  await addThreads(whelk);
  const thread = async (id) => `/threads/${(await whelk.call('threads_get', { id })).id}`;
  const views = {
    'new-chat': '/',
    chat: await thread('retries'),
    'chat-failover': await thread('storage'),
    'chat-running': await thread('upgrade'),
    threads: '/threads',
    inbox: '/inbox',
    goals: '/work/goals',
    goal: `/work/goals/${goal}`,
    schedules: '/work/schedules',
    schedule: '/work/schedules/morning-brief',
    beads: '/work/beads',
    bead: `/work/beads?bead=${bead}`,
    notes: '/work/notes',
    workflows: '/work/workflows',
    workflow: `/work/workflows/${run}`,
    fleet: '/work/fleet',
    'fleet-run': `/work/fleet/${fleetRun}`,
    memory: '/memory',
    fact: `/memory/${fact}`,
    brains: '/brains',
    usage: '/usage',
    persona: '/settings/persona',
    tools: '/settings/tools',
    callers: '/settings/callers',
  };
  return { whelk, views };
}
