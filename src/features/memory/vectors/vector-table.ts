import { connect, Index, type Table } from '@lancedb/lancedb';
import * as arrow from 'apache-arrow';
import { digest } from '../../../text.ts';

const TABLE = 'facts';
/** Below this, scanning every row is as fast as an index, and exact. */
const INDEX_FROM_ROWS = 4000;
const ROWS_PER_PARTITION = 500;
/** Each write leaves a fragment or a deletion file, and each of those slows every search. */
const WRITES_BEFORE_COMPACTING = 8;

export interface VectorRow {
  id: string;
  /** The fact's version when the row was written. */
  version: number;
  shelf: string;
  domain: string | null;
  vector: Float32Array;
}

export interface Nearby {
  id: string;
  similarity: number;
}

/** LanceDB's filters are SQL without binding, so a name enters them only as a digest. */
const tagOf = (name: string | null): string => digest(name ?? '').slice(0, 16);

const listOf = (values: string[]): string => values.map((value) => `'${value.replaceAll("'", "''")}'`).join(', ');

function toArrow(rows: VectorRow[], dimensions: number): arrow.Table {
  const values = new Float32Array(rows.length * dimensions);
  for (const [index, { vector }] of rows.entries()) values.set(vector, index * dimensions);
  const texts = (of: (row: VectorRow) => string): arrow.Vector => arrow.vectorFromArray(rows.map(of), new arrow.Utf8());
  const vector = arrow.makeData({
    type: new arrow.FixedSizeList(dimensions, new arrow.Field('item', new arrow.Float32(), true)),
    length: rows.length,
    child: arrow.makeData({ type: new arrow.Float32(), data: values }),
  });
  return new arrow.Table({
    id: texts(({ id }) => id),
    version: arrow.makeVector(Float64Array.from(rows, (row) => row.version)),
    shelf: texts(({ shelf }) => tagOf(shelf)),
    domain: texts(({ domain }) => tagOf(domain)),
    vector: arrow.makeVector(vector),
  });
}

/** One embedder's vectors in LanceDB. It holds no text. It takes one write at a time. */
export class VectorTable {
  private readonly table: Table;
  private readonly dimensions: number;

  private constructor(table: Table, dimensions: number) {
    this.table = table;
    this.dimensions = dimensions;
  }

  static async open(folder: string, dimensions: number): Promise<VectorTable> {
    const db = await connect(folder);
    const table = (await db.tableNames()).includes(TABLE)
      ? await db.openTable(TABLE)
      : await db.createEmptyTable(TABLE, toArrow([], dimensions).schema);
    return new VectorTable(table, dimensions);
  }

  /** The version of each row, by id. */
  async contents(): Promise<Map<string, number>> {
    const contents = new Map<string, number>();
    for await (const batch of this.table.query().select(['id', 'version'])) {
      const versions: Float64Array = batch.getChild('version')?.toArray();
      for (const [index, id] of batch.getChild('id')?.toArray().entries() ?? [])
        contents.set(id, versions[index] as number);
    }
    return contents;
  }

  async add(rows: VectorRow[]): Promise<void> {
    if (rows.length === 0) return;
    await this.table.add(toArrow(rows, this.dimensions));
  }

  async remove(ids: string[]): Promise<void> {
    if (ids.length === 0) return;
    await this.table.delete(`id in (${listOf(ids)})`);
  }

  async nearest(vector: Float32Array, shelves: string[], domain: string | undefined, limit: number): Promise<Nearby[]> {
    const found = await this.table
      .vectorSearch(vector)
      .distanceType('dot')
      .where(
        `shelf in (${listOf(shelves.map(tagOf))})${domain === undefined ? '' : ` and domain = ${listOf([tagOf(domain)])}`}`,
      )
      .select(['id', '_distance'])
      .refineFactor(1)
      .limit(limit)
      .toArrow();
    const distances: Float32Array = found.getChild('_distance')?.toArray();
    const ids: string[] = found.getChild('id')?.toArray() ?? [];
    return ids.map((id, index) => ({ id, similarity: 1 - (distances[index] as number) }));
  }

  /** Compacts and indexes when enough has changed, and drops the files of old versions. */
  async maintain(): Promise<void> {
    const rows = await this.table.countRows();
    // An index is trained anew each time the table grows fourfold. Its name records the size that it was made for.
    const size = INDEX_FROM_ROWS * 4 ** Math.floor(Math.log2(rows / INDEX_FROM_ROWS) / 2);
    const index = (await this.table.listIndices()).find(({ columns }) => columns.includes('vector'));
    const needsIndex = rows >= INDEX_FROM_ROWS && size > Number(index?.name.split('_')[1] ?? 0);
    if (!needsIndex && (await this.table.listVersions()).length < WRITES_BEFORE_COMPACTING) return;
    if (needsIndex) {
      if (index) await this.table.dropIndex(index.name);
      const numPartitions = Math.ceil((2 * size) / ROWS_PER_PARTITION);
      const config = Index.ivfRq({ distanceType: 'dot', numPartitions, maxIterations: 10, sampleRate: 64 });
      await this.table.createIndex('vector', { config, name: `vectors_${size}` });
      await this.table.createIndex('shelf', { config: Index.bitmap() });
    }
    await this.table.optimize({ cleanupOlderThan: new Date(), deleteUnverified: true });
  }

  close(): void {
    this.table.close();
  }
}
