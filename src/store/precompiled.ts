import type { Compilable, CompiledQuery, DialectAdapter, QueryResult } from 'kysely';
import type { Db } from './schema.ts';

/** Stands in for one value while a query is built. */
class Slot<Values> {
  readonly key: keyof Values;

  constructor(key: keyof Values) {
    this.key = key;
  }
}

/**
 * A query that every turn runs. Kysely takes longer to build one than SQLite to run it, so `build` is called once,
 * with stand-ins: it may pass each value on, and must not look at it. Every call must give the keys that it used.
 */
export function precompiled<Values extends object, Row>(
  build: (db: Db, values: Values) => Compilable<Row>,
): (db: Db, values: Values) => Promise<QueryResult<Row>> {
  const byDialect = new WeakMap<DialectAdapter, CompiledQuery<Row>>();
  return (db, values) => {
    const { adapter } = db.getExecutor();
    let query = byDialect.get(adapter);
    if (!query) {
      const slots = Object.fromEntries(Object.keys(values).map((key) => [key, new Slot(key)]));
      query = build(db, slots as Values).compile();
      byDialect.set(adapter, query);
    }
    const parameters = query.parameters.map((each) => (each instanceof Slot ? values[each.key as keyof Values] : each));
    return db.executeQuery({ ...query, parameters });
  };
}
