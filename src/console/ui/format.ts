const MINUTE = 60_000;
const UNITS: [Intl.RelativeTimeFormatUnit, number][] = [
  ['year', 525_600 * MINUTE],
  ['month', 43_200 * MINUTE],
  ['day', 1440 * MINUTE],
  ['hour', 60 * MINUTE],
  ['minute', MINUTE],
];

const relative = new Intl.RelativeTimeFormat('en', { style: 'short' });
const absolute = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

export function fromNow(time: number, now: number): string {
  const [unit, size] = UNITS.find(([, size]) => Math.abs(time - now) >= size) ?? [];
  if (unit && size) return relative.format(Math.round((time - now) / size), unit);
  return time > now + 5000 ? 'in a moment' : 'just now';
}

export const dateAndTime = (time: number): string => absolute.format(time);

export const amount = (count: number): string => compact.format(count);

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export const dollars = (usd: number): string => `$${usd.toFixed(usd <= 0 || usd >= 0.1 ? 2 : usd >= 0.01 ? 3 : 4)}`;

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < MINUTE) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / MINUTE);
  if (minutes < 60) return `${minutes} min ${Math.floor((ms % MINUTE) / 1000)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** `in_progress` as `In progress`. */
export const sentence = (word: string): string =>
  word.replace(/[_-]/g, ' ').replace(/^./, (first) => first.toUpperCase());

export const commaList = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);
