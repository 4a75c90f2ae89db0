import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];

/** `WHELK_BROWSER` names another Chromium. */
export const browserPath = [
  process.env.WHELK_BROWSER,
  ...NAMES.flatMap((name) => (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name))),
  '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
  '/Applications/Chromium.app/Contents/MacOS/Chromium',
].find((path) => path && existsSync(path));

export const PHONE = { viewport: { width: 390, height: 844 }, isMobile: true, hasTouch: true };

/** The browser resolves no names, so it can reach nothing but the server under test. */
export const launchBrowser = async () =>
  (await import('playwright-core')).chromium.launch({
    executablePath: browserPath,
    args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });

/** A page in a profile of its own. Its `faults` are uncaught errors, policy violations and requests to other hosts. */
export async function newPage(browser, whelk, options = {}) {
  const context = await browser.newContext({ baseURL: whelk.url, viewport: { width: 1280, height: 800 }, ...options });
  context.setDefaultTimeout(45_000);
  const page = await context.newPage();
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  page.on(
    'request',
    (request) => /^(data:|blob:|http:\/\/127\.0\.0\.1:)/.test(request.url()) || faults.push(request.url()),
  );
  return Object.assign(page, { faults, [Symbol.asyncDispose]: () => context.close() });
}

export async function signedInPage(browser, whelk, options = {}) {
  const page = await newPage(browser, whelk, options);
  await page.goto((await whelk.call('console_link')).url);
  await page.getByRole('heading', { level: 1, name: /New chat|Welcome/ }).waitFor();
  return page;
}

/** Resolves once the page has all its data. */
export const settled = (page) =>
  page.waitForFunction(() => document.querySelector('h1') && !document.querySelector('.skeleton, p.prose'));

/** Goes to a view as a link in the console would, without loading the page again. */
export async function visit(page, path) {
  await page.evaluate((to) => history.pushState(null, '', to), path);
  await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
  await settled(page);
}
