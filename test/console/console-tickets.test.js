// The console in a real browser: the agent's own tickets, and lists that several people change.
import t from 'tap';
import { updateTroubleTickets } from '../../dist/agent/health/trouble-tickets.js';
import { launchBrowser, openPage, shows } from '../support/console-browser.js';
import { ConsoleSite } from '../support/console-site.js';
import { device, many } from '../support/estate.js';
import { startListener, TOKEN } from '../support/events.js';
import { SHOP } from '../support/tickets.js';

const sources = { shop: { type: 'file' }, pcs: { type: 'file' } };
const [site, browser] = await Promise.all([ConsoleSite.start(t, sources), launchBrowser()]);
t.teardown(() => browser.close());
await site.restart({ sources, http: { port: 0, token: TOKEN }, tickets: { grace: '1ms' } });
const { page, faults } = await openPage(browser, site.url);
const [main, dialog, pane] = [page.locator('main'), page.getByRole('dialog'), page.locator('.panes > :last-child')];
const press = (name, within = main) => within.getByRole('button', { name, exact: true }).click();
const visit = (path) => page.goto(`${site.url}/#/${path}`);
const addressOf = (name) => pane.getByRole('link', { name, exact: true }).getAttribute('href');

async function ticketFor(externalId) {
  await updateTroubleTickets(site.agent);
  const { items } = await site.call('ticket-list', { filter: `externalId=${externalId}` });
  await visit(`tickets?ticket=${items[0].id}`);
  await pane.getByRole('heading', { name: items[0].name }).waitFor();
  return items[0];
}

await visit('');
await page.getByLabel('Token').fill(TOKEN);
await page.keyboard.press('Enter');
await page.getByRole('navigation', { name: 'Views' }).waitFor();

t.test("a failing source's ticket names what rests on it", async (t) => {
  await site.push('shop', SHOP);
  await site.push('shop', ['not JSON']);
  const { relatedEntity } = await ticketFor('source-failing:shop');
  const services = relatedEntity.filter(({ role }) => role === 'affectedService').map(({ name }) => name);
  t.same(services.sort(), ['Billing', 'Shop', 'Wiki']);
  t.equal(await addressOf('The runs of shop'), '#/runs?source=shop');
  t.match(await addressOf('Wiki'), /^#\/cis\/ci-\d+$/);
  t.match(await addressOf('PostgreSQL'), /^#\/cis\/ci-\d+$/);
  await shows(t, pane, 'If this is as it should be, dismiss its review item.');
});

t.test("a held run's ticket leads to the run and to its item", async (t) => {
  const pcs = (owner) => many(40, (n) => device(`pc${n}`, { HostName: `pc${n}`, Owner: `${owner}${n}` }));
  await site.push('pcs', pcs('ann'));
  const { run } = await site.push('pcs', pcs('bob'));
  const [{ id }] = await site.review('mass-change');
  const { relatedEntity } = await ticketFor('mass-change-held:pcs');
  t.equal(relatedEntity.filter(({ role }) => role === 'affectedCi').length, 10);
  t.same([await addressOf('The run'), await addressOf('Its review item')], [`#/runs/${run}`, `#/review?item=${id}`]);
});

t.test('a status that was set on an old screen is refused', async (t) => {
  const ticket = { name: 'Fan', description: 'See "review list".', severity: 'Minor', ticketType: 'incident' };
  const { id } = await site.call('ticket-create', { ticket });
  await visit(`tickets?ticket=${id}`);
  await shows(t, pane, 'See "review list".');
  await press('Update…');
  await dialog.getByLabel('Status').selectOption('closed');
  await dialog.getByLabel('Note').fill('Mine');
  await site.call('ticket-update', { id, patch: { status: 'inProgress' }, note: { author: 'ada', text: 'On it' } });
  await press('Update', dialog);
  await shows(t, dialog, /It is now in progress.*On it.*has changed since you read it/);
  t.match(await site.call('ticket-show', { id }), { status: 'inProgress', note: { length: 1 } });
  await dialog.getByLabel('Status').selectOption('pending');
  await press('Update', dialog);
  await shows(t, pane, /Pending.*Mine/);
});

t.test("others' topics appear, and an unknown one is not taken for another", async (t) => {
  await site.call('topic-add', { name: 'mine' });
  await visit('tickets/topics');
  await shows(t, pane, 'Events of mine');
  await site.call('topic-add', { name: 'by-ada' });
  await shows(t, main, 'by-ada');
  await shows(t, pane, 'Events of mine');
  await visit('tickets/topics?topic=gone');
  await shows(t, pane, 'No such topic');
  t.equal(await main.getByRole('button', { name: 'Remove topic' }).count(), 0);
});

t.test("others' listeners appear, and cannot be added twice", async (t) => {
  const { url: callback } = await startListener(t);
  await visit('tickets/listeners');
  await shows(t, main, 'No listeners yet');
  await site.call('listener-add', { callback });
  await shows(t, main, callback);
  await press('New listener');
  await dialog.getByLabel('Callback').fill(callback);
  await press('Add', dialog);
  await shows(t, dialog, 'This callback already gets these events');
  t.equal((await site.call('listener-list')).count, 1);
});

t.test('no page had an error', async (t) => t.same(faults, []));
