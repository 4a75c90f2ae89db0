import { startPostgres } from './postgres.ts';

export default async function setup() {
  const postgres = await startPostgres();
  process.env.WHELK_TEST_POSTGRES = postgres.url;
  return () => postgres[Symbol.asyncDispose]();
}
