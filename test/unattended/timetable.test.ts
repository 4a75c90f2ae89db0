import fc from 'fast-check';
import { expect, test } from 'vitest';
import { slotsAfter, timetableOf } from '../../src/config/time/timetable.ts';

const HOUR = 3_600_000;
const slots = (when, zone, after, count) =>
  slotsAfter(timetableOf(when, zone), Date.parse(after), count).map((slot) =>
    new Date(slot).toISOString().slice(0, 19),
  );

test.each([
  [
    'either day field',
    '0 0 1 * 1',
    'UTC',
    '2031-03-25T00:00Z',
    ['2031-03-31T00:00:00', '2031-04-01T00:00:00', '2031-04-07T00:00:00'],
  ],
  ['both, after a star', '0 0 */2 * 1', 'UTC', '2031-04-01T00:00Z', ['2031-04-07T00:00:00', '2031-04-21T00:00:00']],
  ['seconds', '*/20 * * * * *', 'UTC', '2031-01-01T00:00:30Z', ['2031-01-01T00:00:40', '2031-01-01T00:01:00']],
  ['names, and 7 as Sunday', '0 9 * Jan 7', 'UTC', '2031-01-20T00:00Z', ['2031-01-26T09:00:00', '2032-01-04T09:00:00']],
  ['a range up to 7', '0 9 * * 6-7', 'UTC', '2031-01-20T00:00Z', ['2031-01-25T09:00:00', '2031-01-26T09:00:00']],
  ['a step from a start', '5/20 * * * *', 'UTC', '2031-01-01T00:30Z', ['2031-01-01T00:45:00', '2031-01-01T01:05:00']],
  ['a nickname', '@daily', 'Asia/Kathmandu', '2031-01-01T00:00Z', ['2031-01-01T18:15:00']],
  ['the last day', '0 0 L * *', 'UTC', '2032-02-01T00:00Z', ['2032-02-29T00:00:00', '2032-03-31T00:00:00']],
  ['the second Friday', '0 0 * * 5#2', 'UTC', '2031-01-01T00:00Z', ['2031-01-10T00:00:00', '2031-02-14T00:00:00']],
  ['a leap day across 2100', '0 0 29 2 *', 'UTC', '2096-03-01T00:00Z', ['2104-02-29T00:00:00']],
  ['a wall time', '2031-07-01 08:00', 'Europe/Berlin', '2031-01-01T00:00Z', ['2031-07-01T06:00:00']],
  ['a time with its offset', '2031-07-01T08:00:00-0500', 'Europe/Berlin', '2031-01-01T00:00Z', ['2031-07-01T13:00:00']],
  [
    'a wall time that is jumped over',
    '2031-03-30T02:30',
    'Europe/Berlin',
    '2031-01-01T00:00Z',
    ['2031-03-30T01:00:00'],
  ],
])('%s: %s', (_name, when, zone, after, expected) => {
  expect(slots(when, zone, after, expected.length)).toEqual(expected);
});

const field = (first, last, highest = last) => {
  const value = fc.integer({ min: first, max: highest });
  const all = Array.from({ length: last - first + 1 }, (_, index) => first + index);
  return fc.oneof(
    fc.constant({ text: '*', values: all }),
    fc
      .integer({ min: 2, max: last })
      .map((step) => ({ text: `*/${step}`, values: all.filter((_, index) => index % step === 0) })),
    fc.uniqueArray(value, { minLength: 1, maxLength: 3 }).map((values) => ({ text: values.join(), values })),
    fc.tuple(value, value).map(([a, b]) => {
      const [from, to] = [Math.min(a, b), Math.max(a, b)];
      return { text: `${from}-${to}`, values: all.filter((each) => each >= from && each <= to) };
    }),
  );
};

/** Clock changes of an hour, of half an hour, and at midnight. */
const CHANGES = [
  ['Europe/Berlin', '2031-03-30T01:00Z'],
  ['Europe/Berlin', '2031-10-26T01:00Z'],
  ['Australia/Lord_Howe', '2031-04-05T15:00Z'],
  ['Australia/Lord_Howe', '2031-10-04T15:30Z'],
  ['America/Santiago', '2031-04-06T03:00Z'],
  ['America/Santiago', '2031-09-07T04:00Z'],
].map(([timeZone, at]) => {
  const format = new Intl.DateTimeFormat('sv', { timeZone, dateStyle: 'short', timeStyle: 'short' });
  const instants = Array.from({ length: 96 * 60 }, (_, minute) => Date.parse(at) - 48 * HOUR + minute * 60_000);
  return { timeZone, minutes: instants.map((instant) => [instant, Date.parse(`${format.format(instant)}Z`)]) };
});

/** What a cron daemon does: it wakes each minute and looks at the clock. */
function daemon(minutes, [minute, hour, date, weekday]) {
  const isInterval = minute.text.startsWith('*') || hour.text.startsWith('*') || hour.values.length === 24;
  const matches = (wall) => {
    const time = new Date(wall);
    const days = [date.values.includes(time.getUTCDate()), weekday.values.includes(time.getUTCDay())];
    const onDay = date.text.startsWith('*') || weekday.text.startsWith('*') ? days.every(Boolean) : days.some(Boolean);
    return onDay && hour.values.includes(time.getUTCHours()) && minute.values.includes(time.getUTCMinutes());
  };
  let reached = minutes[0][1] - 60_000;
  return minutes.flatMap(([instant, wall]) => {
    let isDue = false;
    for (; reached < wall; reached += 60_000) isDue ||= matches(reached + 60_000);
    return (isInterval ? matches(wall) : isDue) ? [instant] : [];
  });
}

test('next times and counts of missed slots agree with a daemon that wakes each minute, across clock changes', () => {
  const fields = fc.tuple(field(0, 59), fc.oneof(field(0, 23, 3), field(0, 23)), field(1, 31), field(0, 6));
  const property = fc.property(fc.constantFrom(...CHANGES.keys()), fields, (index, [minute, hour, date, weekday]) => {
    const { timeZone, minutes } = CHANGES[index];
    const expected = daemon(minutes, [minute, hour, date, weekday]);
    const timetable = timetableOf(`${minute.text} ${hour.text} ${date.text} * ${weekday.text}`, timeZone);
    const [from, until] = [minutes[0][0] - 1, minutes.at(-1)[0]];
    const found = [];
    for (let slot = timetable.next(from); slot <= until; slot = timetable.next(slot)) found.push(slot);
    expect(found.join()).toBe(expected.join());
    if (found.length > 0) expect(timetable.span(found[0], until)).toEqual({ count: found.length, last: found.at(-1) });
  });
  fc.assert(property, { seed: 7, numRuns: 200 });
});

test('any text is a timetable or is refused with a reason', () => {
  const piece = fc.stringMatching(/^[-0-9*/,?#LW]{1,6}$/);
  const texts = fc.oneof(
    fc.string(),
    fc.array(fc.oneof(fc.constant('*'), piece), { minLength: 5, maxLength: 6 }).map((all) => all.join(' ')),
  );
  const property = fc.property(texts, (text) => {
    let next: number | undefined;
    try {
      next = timetableOf(text, 'UTC').next(Date.parse('2031-01-01'));
    } catch (error) {
      expect(error.code).toBe('invalid');
    }
    if (next !== undefined) expect(next).toBeGreaterThan(Date.parse('2031-01-01'));
  });
  fc.assert(property, { seed: 7, numRuns: 1000 });
});
