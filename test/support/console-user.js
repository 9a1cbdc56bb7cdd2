import { openPage } from './console-browser.js';

/** A page that is signed in with `token`, and the few things that a person does in it. */
export async function signedInPage(browser, url, token) {
  const { page, faults } = await openPage(browser, url);
  await page.goto(url);
  await page.getByLabel('Token').fill(token);
  await page.keyboard.press('Enter');
  await page.locator('main').waitFor();
  const dialog = page.getByRole('dialog');
  const named = (role, name, within = page) => within.getByRole(role, { name, exact: true });
  const press = (name, within) => named('button', name, within).click();
  return {
    ...{ page, faults, dialog, named, press },
    main: page.locator('main'),
    visit: (path) => page.goto(`${url}/#/${path}`),
    field: (label) => page.getByLabel(label, { exact: true }),
    async submit(name) {
      await press(name, dialog);
      await dialog.waitFor({ state: 'detached' });
    },
  };
}
