// The console in a real browser: its first load, opening short and long threads, and typing under a streaming answer.
import { browserPath, launchBrowser, signedInPage, visit } from '../../test/support/browser.ts';
import { startWhelk } from '../../test/support/whelk.ts';
import { figure, median, percentile, report, sample } from '../measure.ts';

const SECTION = `## A heading

A paragraph with **bold text**, \`code\` and a [link](https://example.com), long enough to wrap onto a second line of the transcript.

- A first point
- A second point

\`\`\`ts
export const backoff = (attempt: number): number => 2 ** attempt * 1000;
\`\`\`

`;
const CODE_LINE = 'export const backoff = (attempt: number): number => 2 ** attempt * 1000;\n';
const LONG_ANSWERS = { prose: SECTION.repeat(300), 'one code block': `\`\`\`ts\n${CODE_LINE.repeat(1000)}\`\`\`\n` };
const CHUNKS = 1500;
/** "Good" for Interaction to Next Paint is 200 ms. This asks for a quarter of that. */
const SMOOTH_MS = 50;

async function firstLoad(page) {
  await page.waitForFunction(
    () => performance.getEntries().filter(({ name }) => /markdown|woff2/.test(name)).length === 2,
  );
  const bytes = await page.evaluate(() =>
    performance.getEntries().reduce((sum, entry) => sum + (entry.encodedBodySize ?? 0), 0),
  );
  report('First load, gzipped, with the font', {
    whelk: figure(bytes / 1000, 'KB'),
    target: 'under 250 KB',
    met: bytes < 250_000,
  });
}

/** From the start of a page load to the frame that shows the last answer. */
async function timeToOpen(page, { threadId, seq }) {
  await page.goto(`/threads/${threadId}`, { waitUntil: 'commit' });
  const shown = await page.waitForFunction(
    (id) => document.querySelector(`#${id} .code-block`) && performance.now(),
    `turn-${seq}`,
  );
  return shown.jsonValue();
}

async function opening(whelk, page, long) {
  whelk.model.on('Question', SECTION);
  const lastTurns = [];
  for (const count of [20, long]) {
    await sample(count - 1, (index) => whelk.send(`Question ${index}`, { thread: `${count} turns` }));
    lastTurns.push(await whelk.send('Question, the last', { thread: `${count} turns` }));
  }
  const times = [[], []];
  for (let round = 0; round < 9; round++) {
    for (const [index, turn] of lastTurns.entries()) times[index].push(await timeToOpen(page, turn));
  }
  const [short, longer] = times.map(median);
  report(`Opening a thread of ${figure(long)} turns, p50`, {
    whelk: figure(longer, 'ms'),
    against: `20 turns: ${figure(short, 'ms')}`,
    target: 'at most 2 x',
    met: longer <= 2 * short,
  });
}

/** Milliseconds from each key press to the end of the next frame, for as long as `goesOn` says. */
async function typingDelays(page, goesOn) {
  await page.getByRole('textbox', { name: 'Message' }).fill('');
  await page.evaluate(() => {
    window.delays = [];
    window.redraws = 0;
    window.watcher ??= new MutationObserver(() => window.redraws++);
    window.watcher.observe(document.querySelector('.transcript'), {
      subtree: true,
      childList: true,
      characterData: true,
    });
    window.onkeydown = ({ timeStamp }) =>
      requestAnimationFrame(() => {
        const { port1, port2 } = new MessageChannel();
        port1.onmessage = () => window.delays.push(performance.now() - timeStamp);
        port2.postMessage(null);
      });
  });
  for (let count = 0; goesOn(count); count++) await page.keyboard.press(count % 6 === 5 ? 'Space' : 'a', { delay: 60 });
  return page.evaluate(() => window.delays);
}

async function typing(whelk, page, name, answer) {
  const chunks = answer.match(new RegExp(`.{1,${Math.ceil(answer.length / CHUNKS)}}`, 'gs'));
  whelk.model.on('at length', { text: chunks, chunkDelayMs: 5 });
  await visit(page, `/threads/${(await whelk.send('Hello', { thread: name })).threadId}`);
  const idle = await typingDelays(page, (count) => count < 40);
  let isStreaming = true;
  const turn = whelk.send('Answer at length', { thread: name }).finally(() => (isStreaming = false));
  const began = performance.now();
  const delays = await typingDelays(page, () => isStreaming);
  // Typing would be smooth too if the answer simply stood still.
  const rate = ((await page.evaluate(() => window.redraws)) * 1000) / (performance.now() - began);
  await page.locator(`#turn-${(await turn).seq}[data-status=completed]`).waitFor();
  report(`Key to frame under ${figure(answer.length / 1000, 'KB')} of ${name}, p95`, {
    whelk: figure(percentile(delays, 0.95), 'ms'),
    against: `idle: ${figure(percentile(idle, 0.95), 'ms')}; worst of ${delays.length}: ${figure(Math.max(...delays), 'ms')}; ${figure(rate)} redraws a second`,
    target: `under ${SMOOTH_MS} ms`,
    met: percentile(delays, 0.95) < SMOOTH_MS,
  });
}

/** A number as argument stands in for the long thread's 2,000 turns. */
export default async function run([turns = 2000]) {
  if (!browserPath) return console.log('No Chromium or Chrome was found, so the console is NOT measured.');
  await using whelk = await startWhelk({ config: { agent_runtime: 'native', model: { context_window: 4000 } } });
  await using browser = await launchBrowser();
  await using page = await signedInPage(browser, whelk);
  await firstLoad(page);
  await opening(whelk, page, Number(turns));
  await whelk.reconfigure({ model: { context_window: null } });
  for (const [name, answer] of Object.entries(LONG_ANSWERS)) await typing(whelk, page, name, answer);
}
