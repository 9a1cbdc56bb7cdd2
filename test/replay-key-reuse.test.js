// What a replay does with a key that has passed from one machine to another, or only seemed to.
import t from 'tap';
import { START } from './reference/histories.js';
import { WholeAgent } from './reference/whole-agent.js';
import { toJsonLines } from './support/command.js';
import { DAY, uuid } from './support/estate.js';

const machine = (number, more) => ({
  id: 'k',
  name: 'web',
  serial: `SER-X${number}7`,
  uuid: uuid(number),
  tag: `T-${number}9`,
  ...more,
});
const A = machine(1, { owner: 'ann' });
const B = machine(2, { memory: 'plenty' });
const DELETED = { id: 'k', gone: true };

const snapshot = (...rows) => ({ isSnapshot: true, rows });
const delta = (...rows) => ({ isSnapshot: false, rows });
const edit = (mapping) => ({ mapping });
const replay = (mapping) => ({ mapping, isReplayed: true });
const EXPIRY = { days: 40 };

/** Gives each CI that the file target knows as its id, status, serial, tag and owner. */
async function outcomeOf(t, steps) {
  const agent = new WholeAgent();
  let time = START;
  await agent.open(() => time);
  t.teardown(() => agent.close());
  for (const { rows, isSnapshot, mapping, isReplayed, days = 0 } of steps) {
    time += 1000 + days * DAY;
    if (days) await agent.expireRuns();
    if (rows) {
      const chunk = { name: 'one.jsonl', format: 'json-lines', records: rows.length, position: 1 };
      await agent.stage('m', isSnapshot, [{ ...chunk, body: toJsonLines(rows) }]);
      await agent.catchUp();
    }
    if (mapping) await agent.edit('m', mapping);
    if (isReplayed) await agent.replay('m');
  }
  const journal = agent.journal();
  await agent.replay('m');
  t.same(agent.journal(), journal, 'a second replay changes nothing');
  const latest = new Map(journal.map((line) => [line.id, line]));
  return [...latest.values()]
    .filter(({ mergedInto }) => !mergedInto)
    .map(({ id, status, attributes: { SerialNumber, AssetTag, Owner = 'nobody' } }) =>
      [id, status, SerialNumber, AssetTag, Owner].join(' '),
    );
}

const A_IS_LIVE = 'ci-1 active SER-X17 T-19 ann';
const A_IS_MISSING = 'ci-1 missing SER-X17 T-19 ann';
const B_IS_LIVE = 'ci-2 active SER-X27 T-29 nobody';

const NEW_MACHINES = {
  'in a snapshot': [snapshot(A), snapshot(B)],
  'after a deletion': [delta(A), delta(DELETED), delta(B)],
  'in the same push': [delta(A, B)],
  'after the old one has left staging': [delta(A), EXPIRY, delta(B)],
  'whose serial has since come in a row of its own': [delta(A), delta(B), delta({ id: 'k', serial: B.serial })],
  'with a later row': [delta(A), EXPIRY, delta(B), delta({ id: 'k', os: 'RHEL' })],
};

for (const [name, steps] of Object.entries(NEW_MACHINES)) {
  for (const [how, mapping] of Object.entries({ rejected: 'first', skipped: 'filtering' })) {
    t.test(`a ${how} machine ${name} gets its own CI`, async (t) => {
      t.same(await outcomeOf(t, [edit(mapping), ...steps, replay('lenient')]), [A_IS_MISSING, B_IS_LIVE]);
    });
  }
}

t.test('a machine that came and went unseen is known when it returns', async (t) => {
  const steps = [delta(A), delta(B), delta({ id: 'k', serial: B.serial }), delta(DELETED), replay('lenient'), delta(B)];
  t.same(await outcomeOf(t, steps), [A_IS_MISSING, B_IS_LIVE]);
});

t.test('machines keep their ids when their keys trade places', async (t) => {
  const rows = [machine(1, { name: 'one', host: 'j', owner: 'ann' }), machine(2, { id: 'j', name: 'two', host: 'k' })];
  t.same(await outcomeOf(t, [snapshot(...rows), replay('wrongKey')]), [A_IS_LIVE, B_IS_LIVE]);
});

t.test('a machine keeps its id when all its identifiers were in the wrong places', async (t) => {
  const steps = [edit('allSwapped'), snapshot(A), snapshot(A), delta({ id: 'k', os: 'RHEL' }), replay('lenient')];
  t.same(await outcomeOf(t, steps), [A_IS_LIVE]);
});

const UPDATES = [delta({ ...A, os: 'Debian', owner: 'bob' }), delta({ id: 'k', os: 'RHEL', owner: 'ann' })];

t.test('a replay that wrongly sees a new machine can be taken back', async (t) => {
  t.same(await outcomeOf(t, [...UPDATES, replay('wrongColumns'), replay('first')]), [A_IS_LIVE]);
});

t.test('so can a push that did', async (t) => {
  t.same(await outcomeOf(t, [UPDATES[0], edit('wrongColumns'), UPDATES[1], replay('first')]), [A_IS_LIVE]);
});

t.test('a mapping that no longer reads the serial does not undo a change of machine', async (t) => {
  const steps = [delta(A), delta(machine(2)), replay('withoutSerial')];
  t.same(await outcomeOf(t, steps), [A_IS_MISSING, 'ci-2 active  T-29 nobody']);
});
