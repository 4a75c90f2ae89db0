// The prefix holds no clock, so that it stays cacheable. This plugin lets a brain ask for the time instead.
// Enable it with `plugins: { clock: { timezone: Europe/Berlin } }`, and allow `current_time` in `operator_mcp.tools`.
import { definePlugin, operation, z } from 'whelk/plugin';

function formatIn(timeZone: string | undefined): Intl.DateTimeFormat {
  return new Intl.DateTimeFormat('en-GB', { timeZone, dateStyle: 'full', timeStyle: 'long' });
}

const timezone = z.string().refine((name) => {
  try {
    return Boolean(formatIn(name));
  } catch {
    return false;
  }
}, 'expected a time zone such as Europe/Berlin');

export default definePlugin({
  description: 'Tells a brain the date and time',
  config: { timezone: timezone.optional() },
  setup(whelk, settings) {
    function timeIn(zone: string | undefined = settings.timezone): { local: string; timezone: string; utc: string } {
      const [format, now] = [formatIn(zone), new Date()];
      return { local: format.format(now), timezone: format.resolvedOptions().timeZone, utc: now.toISOString() };
    }

    whelk.addOperations([
      operation({
        name: 'current_time',
        description: 'The date and time now.',
        who: 'tool',
        input: z.strictObject({ timezone: timezone.optional() }),
        run: (input) => timeIn(input.timezone),
      }),
    ]);
    whelk.addCommand({ name: 'time', description: 'Show the date and time', run: () => ({ reply: timeIn().local }) });
  },
});
