// Preloaded into a server, it shifts the clock by the milliseconds written in a file. Time goes on from there.
import { readFileSync } from 'node:fs';

const RealDate = Date;
const now = () => RealDate.now() + Number(readFileSync(process.env.FAKE_CLOCK, 'utf8'));

globalThis.Date = class extends RealDate {
  static now = now;

  constructor(...args) {
    super(...(args.length === 0 ? [now()] : args));
  }
};
