import { startCluster } from '../../test/support/cluster.ts';
import { postgresBin, query, startPostgres } from '../../test/support/postgres.ts';
import { startWhelk } from '../../test/support/whelk.ts';
import { figure, median, report, sample } from '../measure.ts';

const TURN_SECONDS = 1;
const MAX_PROCESSES = 4;
const THREADS = 24;
const WARM_ROUNDS = 2;
const ROUNDS = 10;
const TURNS = 200;

const fixed = { command: 'sh', args: ['-c', `cat >/dev/null; sleep ${TURN_SECONDS}; echo done`], mode: 'oneshot' };
const config = {
  agent_runtime: 'acp:fixed',
  acp: { max_processes: MAX_PROCESSES, agents: { fixed } },
  timeouts: { lease: '10s' },
};

async function turnOn(node, options) {
  const turn = await node.send('work', options);
  if (turn.error) throw new Error(turn.error.message);
  return turn;
}

/** Turns a second while every thread sends one after another, each to a node picked at random. */
async function throughput(nodes) {
  const slots = nodes.length * MAX_PROCESSES;
  const [first, last] = [WARM_ROUNDS * slots, (WARM_ROUNDS + ROUNDS) * slots];
  const ends = [];
  const keepSending = async (_, index) => {
    while (ends.length <= last) {
      await turnOn(nodes[Math.floor(Math.random() * nodes.length)], { thread: `t${index}` });
      ends.push(performance.now());
    }
  };
  await Promise.all(Array.from({ length: THREADS }, keepSending));
  return ((last - first) * 1000) / (ends[last] - ends[first]);
}

const instant = { thread: 'instant', runtime: 'acp:echo' };
const latency = async (node) => median(await sample(TURNS, () => turnOn(node, instant), 20));

async function writes(database) {
  const text = "select pg_snapshot_xmax(pg_current_snapshot()) as commits, pg_current_wal_lsn() - '0/0' as bytes";
  return (await query(database, text))[0];
}

async function reportTurnCosts({ nodes, database }) {
  const { threadId } = await turnOn(nodes[0], instant);
  const [{ node: id }] = await query(database, 'select node from threads where id = $1', [threadId]);
  const ids = await Promise.all(nodes.map(async (node) => (await node.call('nodes_list')).self));
  await using single = await startWhelk();
  const onSqlite = await latency(single);
  for (const [name, node] of [
    ['its own node', nodes[ids.indexOf(id)]],
    ['another node', nodes[ids.findIndex((each) => each !== id)]],
  ]) {
    const before = await writes(database);
    const ms = await latency(node);
    const after = await writes(database);
    const each = (key) => (after[key] - before[key]) / (TURNS + 20);
    report(`Cluster: latency added to a turn sent to ${name}`, {
      whelk: figure(ms - onSqlite, 'ms'),
      against: `over ${figure(onSqlite, 'ms')} on SQLite; ${figure(each('commits'))} commits and ${figure(each('bytes') / 1024, 'KiB')} of WAL a turn`,
    });
  }
}

export default async function cluster() {
  if (!postgresBin) return console.log('Cluster: not run, because Postgres (initdb, pg_ctl) is not installed.');
  await using postgres = await startPostgres({ durable: true });
  const rates = [];
  for (const count of [1, 3]) {
    await using running = await startCluster(count, { server: postgres.url, config });
    rates.push(await throughput(running.nodes));
    if (count > 1) await reportTurnCosts(running);
  }
  const [one, three] = rates;
  report(`Cluster: three nodes, ${MAX_PROCESSES} agents of ${TURN_SECONDS} s each`, {
    whelk: figure(three, 'turns/s'),
    against: `one node ${figure(one, 'turns/s')}, so ${figure(three / one)} x`,
    target: '2.7 x',
    met: three / one >= 2.7,
  });
}
