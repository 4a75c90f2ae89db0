import type { Browser, Page } from 'playwright-core';
import { afterAll, afterEach, expect } from 'vitest';
import { launchBrowser, signedInPage, visit } from '../support/browser.ts';
import { startWhelk, type TestWhelk } from '../support/whelk.ts';

/** One server and one signed-in page for a suite, and what a person does there. A fault of the page fails its test. */
export function consoleDriver() {
  let browser: Browser;
  let whelk: TestWhelk;
  let page: Page;

  async function open() {
    // One process for all threads keeps these tests quick.
    const config = {
      permissions: { execute: 'ask' },
      acp: { agents: { scripted: { sessions_per_process: 50 } } },
      callers: { billing: { token: 'billing-token' } },
    };
    [browser, whelk] = await Promise.all([launchBrowser(), startWhelk({ config })]);
    page = await signedInPage(browser, whelk, { permissions: ['notifications'] });
    return { browser, whelk, page };
  }
  afterEach(() => expect(page.faults.splice(0)).toEqual([]));
  afterAll(() => Promise.all([browser?.close(), whelk?.close()]));

  const button = (name, within = page) => within.getByRole('button', { name, exact: true });
  const turn = (seq, status = '') => page.locator(`#turn-${seq}${status && `[data-status=${status}]`}`);
  const sees = (text, within = page.getByRole('main')) => within.getByText(text).first().waitFor();
  const box = () => page.getByRole('textbox', { name: 'Message' });
  const dialog = () => page.getByRole('dialog').last();
  const threadId = () => /\/threads\/([^?]+)/.exec(page.url())[1];
  const say = async (text) => {
    await box().fill(text);
    await box().press('Enter');
  };
  const begin = async (text) => {
    await visit(page, '/');
    await say(text);
    await turn(1).waitFor();
  };
  const choose = async (menu, item, role = 'menuitem') => {
    await page.getByRole('button', { name: menu }).click();
    await page.getByRole(role, { name: item }).click();
  };

  return { open, button, turn, sees, box, dialog, threadId, say, begin, choose };
}
