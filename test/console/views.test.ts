import axe from 'axe-core';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { browserPath, launchBrowser, newPage, PHONE, settled, signedInPage, visit } from '../support/browser.ts';
import { startWhelk, type TestWhelk } from '../support/whelk.ts';
import { startLivedIn } from './lived-in.ts';

const FIRST_LOAD_BYTES = 250_000;

/** Serious and critical violations, and anything that makes the page scroll sideways. */
async function flawsOf(page, name) {
  if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(axe.source);
  const flaws = await page.evaluate(async () => {
    const { violations } = await window.axe.run({ resultTypes: ['violations'], preload: false });
    const wide = [...document.querySelectorAll('html, .page-header, .page-scroll, .scroller > .scrolls, dialog')];
    return [
      ...violations
        .filter(({ impact }) => impact === 'serious' || impact === 'critical')
        .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id} ${html}`)),
      ...wide.filter((box) => box.scrollWidth > box.clientWidth).map((box) => `too wide: ${box.className}`),
    ];
  });
  return flaws.map((flaw) => `${name}: ${flaw}`);
}

describe.skipIf(!browserPath)('every view of the console', () => {
  let browser: Browser;
  let whelk: TestWhelk;
  let views: Record<string, string>;

  beforeAll(async () => {
    [browser, { whelk, views }] = await Promise.all([launchBrowser(), startLivedIn()]);
  });
  afterAll(() => Promise.all([browser?.close(), whelk?.close()]));

  test.each([
    ['light, on a desktop', {}],
    ['dark, on a phone', { ...PHONE, colorScheme: 'dark' }],
  ])(
    'is accessible and fits: %s',
    async (_name, options) => {
      await using page = await signedInPage(browser, whelk, { ...options, reducedMotion: 'reduce' });
      const flaws = [];
      for (const [name, path] of Object.entries(views)) {
        await visit(page, path);
        // One of the fleet run's projects fails its check on purpose.
        const alerts = name === 'fleet-run' ? [expect.stringContaining('The verify command')] : [];
        expect(await page.getByRole('alert').allInnerTexts(), name).toEqual(alerts);
        expect(await page.title(), name).not.toContain('Not found');
        flaws.push(...(await flawsOf(page, name)));
      }
      await page.getByRole('button', { name: 'Add a caller' }).click();
      flaws.push(...(await flawsOf(page, 'dialog')));
      await page.keyboard.press('Escape');
      await page.keyboard.press('Control+k');
      await page.getByRole('option', { name: 'Webhook retries' }).waitFor();
      flaws.push(...(await flawsOf(page, 'palette')));
      expect([...flaws, ...page.faults]).toEqual([]);
    },
    300_000,
  );

  test('has an address that the server answers with the page', async () => {
    for (const path of Object.values(views)) {
      const { status, headers } = await fetch(whelk.url + path);
      expect([path, status, headers.get('content-security-policy')]).toEqual([
        path,
        200,
        expect.stringContaining("default-src 'none'"),
      ]);
    }
    expect((await fetch(`${whelk.url}/assets/..%2Fsources.json`)).status).toBe(404);
  });

  test('before sign-in and before a brain is chosen, is accessible', async () => {
    await using fresh = await startWhelk({ config: { agent_runtime: null, model: null } });
    await using page = await newPage(browser, fresh, { reducedMotion: 'reduce' });
    await page.goto('/');
    await settled(page);
    const signIn = await flawsOf(page, 'sign-in');
    await page.goto((await fresh.call('console_link')).url);
    await page.getByRole('button', { name: 'Test and save' }).waitFor();
    expect([...signIn, ...(await flawsOf(page, 'first run'))]).toEqual([]);
  });

  test('loads less than 250 KB at first, the font and the Markdown parser included', async () => {
    await using page = await signedInPage(browser, whelk);
    const loaded = () =>
      page.evaluate(() =>
        performance
          .getEntries()
          .filter((entry) => entry.encodedBodySize)
          .map((entry) => entry.toJSON()),
      );
    await expect.poll(async () => (await loaded()).filter(({ name }) => /markdown|woff2/.test(name))).toHaveLength(2);
    expect((await loaded()).reduce((sum, entry) => sum + entry.encodedBodySize, 0)).toBeLessThan(FIRST_LOAD_BYTES);
  });

  test('is reached on a phone through the drawer, where the theme is chosen and kept', async () => {
    await using page = await signedInPage(browser, whelk, PHONE);
    await page.getByRole('button', { name: 'Open the sidebar' }).tap();
    await page.getByRole('button', { name: 'Theme and sign-out' }).tap();
    await page.getByRole('menuitem', { name: 'Dark theme' }).tap();
    await page.getByRole('link', { name: 'Memory' }).tap();
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await page.reload();
    await page.getByRole('heading', { name: 'Memory' }).waitFor();
    expect(await page.evaluate(() => getComputedStyle(document.body).colorScheme)).toBe('dark');
  });

  test('is reached by keyboard alone, where a request can be answered', async () => {
    await using page = await signedInPage(browser, whelk);
    await page.keyboard.press('Control+k');
    await page.getByRole('combobox').waitFor();
    await page.keyboard.type('inbox');
    await page.keyboard.press('Enter');
    const deny = page.getByRole('group', { name: /npm run deploy/ }).getByRole('button', { name: 'Deny' });
    await deny.waitFor();
    for (let presses = 0; !(await deny.evaluate((element) => element.matches(':focus'))); presses++) {
      expect(presses).toBeLessThan(25);
      await page.keyboard.press('Tab');
    }
    await page.keyboard.press('Enter');
    await page.getByRole('row', { name: /npm run deploy.*Denied/ }).waitFor();
  });
});
