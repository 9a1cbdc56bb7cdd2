// What the console's operations read, and what they refuse to do unseen.
import t from 'tap';
import { runOperation } from '../../dist/agent/operations/operations.js';
import { describeOrigins } from '../../dist/agent/support/origins.js';
import { startSmax } from '../simulators/smax.js';
import { toJsonLines } from '../support/command.js';
import { device, Estate, many } from '../support/estate.js';

const host = (name, more) => device(name, { HostName: name, SerialNumber: `SER-${name}-X`, ...more });

async function planned(t) {
  const smax = await startSmax(t);
  const estate = await Estate.open(t, { a: {} }, { targets: { next: { ...smax.settings, paused: true } } });
  await estate.push('a', [host('seen')]);
  const { version } = await estate.call('plan-summary', { target: 'next' });
  const { target } = estate.agent.targets.require('next');
  return {
    estate,
    smax,
    /** `meanwhile` happens after the version has been checked. */
    apply(meanwhile) {
      const plan = target.plan.bind(target);
      let comparisons = 0;
      target.plan = async function* (...given) {
        if (++comparisons === 2) await meanwhile();
        yield* plan(...given);
      };
      return estate.call('plan-apply', { target: 'next', version });
    },
  };
}

t.test('a run that lands while a plan is applied is not sent with it', async (t) => {
  const { estate, smax, apply } = await planned(t);
  await apply(() => estate.push('a', [host('unseen')]));
  t.match(smax.records('Device'), { length: 1, 0: { HostName: 'seen' } });
  t.match(await estate.call('plan-summary', { target: 'next' }), { examples: { create: [{ label: /unseen/ }] } });
});

t.test('nor is a plan that the CMDB has changed meanwhile', async (t) => {
  const { smax, apply } = await planned(t);
  const seed = () => smax.seed('Device', { HostName: 'seen', SerialNumber: 'SER-seen-X' });
  await t.rejects(apply(seed), /changed while the plan was being applied/);
  t.same(smax.writes(), []);
});

t.test("a retirement's count ends when its caller has gone", async (t) => {
  const estate = await Estate.open(t, { scan: { snapshot: true } });
  await estate.push(
    'scan',
    many(60, (n) => host(`m${n}`)),
  );
  await estate.push('scan', [host('m0')]);
  const [{ id }] = await estate.review('retirement');
  t.match(await estate.call('retirement-effect', { id }), { goingMissing: 59 });
  const gone = { files: [], emit: () => Promise.reject(new Error('hung up')), progress() {} };
  await t.rejects(runOperation(estate.agent, 'retirement-effect', { id }, gone), /hung up/);
});

t.test('a list of runs reads few headers, and says if it may have missed a file', async (t) => {
  const estate = await Estate.open(t, { a: {} });
  const files = many(30, (n) => `f${n + 10}.jsonl`);
  for (const file of files) estate.write(file, toJsonLines([host(file.slice(0, 3))]));
  const { run: id } = await estate.call('push', { source: 'a' }, files);
  const listed = async (input) => describeOrigins((await estate.call('run-list', input)).rows[0]);
  t.equal(await listed({ origins: true }), 'f10.jsonl and at least 20 more');
  t.equal(await listed({}), '');
  t.equal(describeOrigins((await estate.call('run-show', { id })).run), 'f10.jsonl and 29 more');
});

t.test("a mapping's check stops in a large run, and names the feed that it has not reached", async (t) => {
  const feed = (name, valid) => `<source_instance query-name="${name}*">
    <target_entity name="Device" is-valid="${valid}" key="Root['id']">
      <target_mapping name="HostName" datatype="STRING" value="Root['id']"/>
    </target_entity></source_instance>`;
  const text = `<integration><target_entities>${feed('bulk', false)}${feed('spares', true)}</target_entities></integration>`;
  const estate = new Estate(t);
  t.teardown(() => estate.close());
  estate.write('mappings/m.xml', text);
  await estate.reopen({ a: { mapping: 'mappings/m.xml' } });
  const name = 'm.xml';
  const gapsWith = async (rows) => {
    estate.write('bulk.csv', `id\n${'x\n'.repeat(rows)}`);
    estate.write('spares.csv', 'id\nspare\n');
    await estate.call('push', { source: 'a' }, ['bulk.csv', 'spares.csv']);
    const { digest: base } = await estate.call('mapping-read', { name });
    const { gaps } = await estate.call('draft-check', { name, text });
    return [gaps, (await estate.call('mapping-save', { name, text, base, by: 'ann' })).warnings].map(String);
  };
  t.match(await gapsWith(21_000), [/"spares\*" was not checked.* first 20,000 rows/, /^$/]);
  t.match(await gapsWith(201_000), [/20,000/, /"spares\*" was not checked.* first 200,000 rows/]);
});

t.test("no caller can pass a ticket off as the agent's", async (t) => {
  const estate = await Estate.open(t, {});
  const ticket = { description: 'Down', severity: 'Minor', ticketType: 'incident' };
  const channel = { id: 'cmdb-bridge', '@referredType': 'Agent' };
  await t.rejects(estate.call('ticket-create', { ticket: { ...ticket, channel } }), /kept for the agent/);
  const { id } = await estate.call('ticket-create', { ticket });
  await t.rejects(estate.call('ticket-update', { id, patch: { channel } }), /kept for the agent/);
});
