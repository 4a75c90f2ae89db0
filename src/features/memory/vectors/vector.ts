const BYTE_RANGE = 127;

export function unit(values: ArrayLike<number>): Float32Array {
  const vector = new Float32Array(values);
  const length = Math.sqrt(dot(vector, vector)) || 1;
  for (let at = 0; at < vector.length; at++) (vector[at] as number) /= length;
  return vector;
}

function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += (a[at] as number) * (b[at] as number);
  return sum;
}

/** A byte a dimension, for SQL. Only the direction matters, and rounding moves a similarity by about 0.001. */
export function pack(vector: Float32Array): Uint8Array {
  const largest = vector.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;
  return Buffer.from(Int8Array.from(vector, (value) => Math.round((value / largest) * BYTE_RANGE)).buffer);
}

/** A packed vector as SQL returns it. */
export const signed = (bytes: Uint8Array): Int8Array => new Int8Array(bytes.buffer, bytes.byteOffset, bytes.length);

/** The cosine of a unit vector and a packed one. */
export function similarityOf(vector: Float32Array, packed: Int8Array): number {
  let [sum, squares] = [0, 0];
  for (let at = 0; at < packed.length; at++) {
    const value = packed[at] as number;
    sum += value * (vector[at] as number);
    squares += value * value;
  }
  return sum / (Math.sqrt(squares) || 1);
}
