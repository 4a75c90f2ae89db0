import { startMockModel } from './mock-model.ts';
import { createDatabase } from './postgres.ts';
import { startWhelk } from './whelk.ts';

/** Node processes that start together on one new database, each with its own folder, and share a mock model. */
export async function startCluster(count, { server = process.env.WHELK_TEST_POSTGRES, config = {}, ...options } = {}) {
  const model = await startMockModel();
  const database = await createDatabase(server);
  const addNode = (index) => {
    const own = typeof config === 'function' ? config(model, index) : config;
    return startWhelk({ model, config: { database, ...own }, ...options });
  };
  const nodes = await Promise.all(Array.from({ length: count }, (_, index) => addNode(index)));
  return {
    model,
    database,
    nodes,
    /** The node whose model name is in a request. See `named`. */
    nodeOf: (request) => nodes[Number(request.model.replace('node-', ''))],
    async [Symbol.asyncDispose]() {
      for (const node of nodes) node.process.kill('SIGCONT');
      await Promise.all(nodes.map((node) => node.close()));
      model.close();
    },
  };
}

/** A config that gives each node's native brain a model name of its own, so that a request shows who made it. */
export const named = (config) => (_model, index) => ({
  agent_runtime: 'native',
  model: { name: `node-${index}` },
  ...config,
});
