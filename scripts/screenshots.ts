// Saves a picture of every view of the console, in both themes and at phone width: screenshots.ts FOLDER [VIEW...]
import { join } from 'node:path';
import { startLivedIn } from '../test/console/lived-in.ts';
import { launchBrowser, PHONE, signedInPage, visit } from '../test/support/browser.ts';

const LOOKS = { light: {}, dark: { colorScheme: 'dark' }, phone: PHONE };

const [folder = 'dist/screenshots', ...named] = process.argv.slice(2);
const { whelk, views } = await startLivedIn();
await using _server = whelk;
await using browser = await launchBrowser();
for (const [look, options] of Object.entries(LOOKS)) {
  await using page = await signedInPage(browser, whelk, options);
  for (const name of named.length > 0 ? named : Object.keys(views)) {
    await visit(page, views[name]);
    // Secondary data, such as counts and titles, has no loading state to wait on.
    await page.waitForTimeout(400);
    await page.screenshot({ path: join(folder, `${name}.${look}.png`), animations: 'disabled' });
  }
  for (const fault of page.faults) console.error(fault);
}
