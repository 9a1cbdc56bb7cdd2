import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';

/** The `chromium` on the PATH. */
export function launchBrowser() {
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

/** A page with a profile of its own. `faults` gathers whatever it must never do, and it can reach only `url` and `alsoAt`. */
export async function openPage(browser, url, { alsoAt, ...options } = {}) {
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...options });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  const faults = [];
  await page.route(
    (asked) => ![new URL(url).origin, alsoAt].includes(asked.origin),
    (route) => {
      faults.push(`a request to ${route.request().url()}`);
      return route.abort();
    },
  );
  await page.exposeFunction('noteViolation', (violation) => faults.push(`against the policy: ${violation}`));
  await page.addInitScript(() =>
    addEventListener('securitypolicyviolation', ({ violatedDirective, blockedURI }) =>
      window.noteViolation(`${violatedDirective} ${blockedURI}`),
    ),
  );
  page.on('pageerror', (error) => faults.push(`an error: ${error.stack}`));
  page.on('dialog', (dialog) => {
    if (dialog.type() !== 'beforeunload') faults.push(`a script's ${dialog.type()}: ${dialog.message()}`);
    return dialog.accept();
  });
  return { page, faults };
}

/** Passes once the text is there, and fails with what was there instead. */
export async function shows(t, locator, text) {
  await locator
    .filter({ hasText: text })
    .first()
    .waitFor()
    .catch(() => {});
  t.match((await locator.allTextContents()).join('\n'), text);
}
