// Everything that a user can do, as plain JSON. A step that needs a record or a decision picks it by a number.
import fc from 'fast-check';
import { mac, uuid } from '../support/estate.js';
import { MAPPED, MAPPINGS, MODELS, NATIVE } from './inputs.js';

export const START = Date.parse('2026-06-10T12:00:00Z');

const weighted = (...pairs) => fc.oneof(...pairs.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const pick = (...values) => fc.constantFrom(...values);
const oneIn = (odds, ...values) => weighted([odds - 1, fc.constant(undefined)], [1, pick(...values)]);
const list = (items, minLength, maxLength) => fc.array(items, { minLength, maxLength, size: 'max' });

const HOSTS = ['h1', 'h2', 'h3', 'h4', 'h5'];
const PROGRAMS = ['s1', 's2', 's3'];
const TIMES = ['2026-03-01', '2026-05-01', '2026-06-01', '2026-06-02', '2026-06-03', '2026-06-30', '2099-01-01'].map(
  (day) => `${day}T08:00:00Z`,
);

const machine = (number) => ({
  serial: `SER-X${number}7`,
  uuid: uuid(number),
  tag: `T-${number}9`,
  macs: [mac(number)],
  name: `web${number}.prod`,
});

/** Few values among few keys, so that matches, vetoes, sharing, moves and ambiguity are the rule. */
const dirtyDevice = fc.record({
  id: pick(...HOSTS),
  serial: oneIn(2, 'SER-X17', 'ser-x17', 'SER-X27', 'SER-X37', 'SER-X47', 'N/A', null),
  uuid: oneIn(2, uuid(1), uuid(2), uuid(3), uuid(4)),
  tag: oneIn(3, 'T-19', 'T-29', 'T-39'),
  macs: oneIn(2, [mac(1)], [mac(1), mac(2)], [mac(2), mac(3)], [mac(4)], [mac(5), mac(6)]),
  name: oneIn(2, 'web', 'web.prod', 'web.test', 'db', 'db.prod', 'mail'),
});

/** Mostly one machine's values, and mostly under its own key, so that plain matches are the rule. */
const tidyDevice = (keys) =>
  fc.tuple(fc.nat(4), oneIn(6, ...keys), list(fc.nat(19), 5, 5)).map(([own, otherKey, dice]) => {
    const values = Object.keys(machine(0)).flatMap((name, at) =>
      dice[at] > 13 ? [] : [[name, machine(dice[at] === 13 ? ((own + 1) % 5) + 1 : own + 1)[name]]],
    );
    return { id: otherKey ?? keys[own], ...Object.fromEntries(values) };
  });

/** Only names, in several domains. */
const namedDevice = fc.record({
  id: pick(...HOSTS),
  name: pick('web', 'web', 'web.prod', 'web.test', 'db'),
  serial: oneIn(3, 'SER-X17', 'SER-X27', null),
  uuid: oneIn(4, uuid(1), uuid(2)),
});

/** Whole records whose values are dealt anew each time, so that keys take each other's places. */
const tangledDevice = fc.record({
  id: pick(...HOSTS),
  serial: pick('SER-X17', 'SER-X27', 'SER-X37', 'SER-X47', undefined),
  uuid: pick(uuid(1), uuid(2), uuid(3), uuid(4), undefined),
  name: pick('w1', 'w1.prod', 'w1.test', 'w2', 'w2.prod', 'w3', undefined),
});

/** Two machines under many keys, so that twins are the rule. */
const twinnedDevice = fc.tuple(pick(...HOSTS), pick(1, 1, 2), list(fc.nat(11), 5, 5)).map(([id, own, dice]) => {
  const values = Object.keys(machine(0)).flatMap((name, at) =>
    dice[at] > 8 ? [] : [[name, machine(dice[at] === 8 ? 3 : own)[name]]],
  );
  return { id, ...Object.fromEntries(values) };
});

/** Values that nearly agree, names in all their forms, and evidence against an equal serial. */
const slippedDevice = fc.record({
  id: pick(...HOSTS),
  serial: oneIn(2, 'SER-X17', 'SER-X17', 'SSER-X17', 'ER-X17', 'SER-X27'),
  tag: oneIn(4, 'T-19', 'T-019', 'T-0019'),
  macs: oneIn(3, [mac(1)], [mac(2)], [mac(1), mac(2)]),
  vendor: oneIn(3, 'HP', 'Hewlett-Packard', 'Dell Inc.'),
  cloud: oneIn(8, 'i-17', 'i-28'),
  name: pick(
    ...[
      undefined,
      'web',
      'WEB$',
      'A\\web',
      'B\\web',
      'web.prod',
      'web.prod.x',
      'web.prod.x.y',
      'web.prod.z',
      'web.test',
      'db',
    ],
    ...['ubuntu', 'ubuntu', 'print-warehouse', 'print-warehouse-n', 'print-warehouse-s'],
  ),
});

const software = fc.record({
  id: weighted([12, pick(...PROGRAMS)], [1, pick(...HOSTS)]),
  label: pick('Oracle', 'Oracle', 'nginx'),
  instance: oneIn(3, 'one', 'two', null),
  version: oneIn(2, '8', '17'),
  host: weighted([12, pick(...HOSTS)], [1, pick(...PROGRAMS)], [1, pick(undefined, null)]),
});

function rowOf(device, { dated, programs }) {
  const extras = fc.record({ os: oneIn(2, 'Debian', 'RHEL', null), owner: oneIn(4, 'ann', 'bob', null) });
  const host = fc.record({ host: oneIn(6, ...HOSTS, null), memory: oneIn(10, 'plenty') });
  const row = weighted(
    [24, fc.tuple(device, extras, host).map((parts) => Object.assign({}, ...parts))],
    [programs, software],
    [4, fc.record({ id: pick(...HOSTS, 's1'), gone: fc.constant(true) })],
    [1, fc.record({ id: oneIn(1, ...HOSTS, undefined), memory: fc.constant('plenty') })],
  );
  const at = dated ? oneIn(2, ...TIMES) : fc.constant(undefined);
  return fc.tuple(row, at).map(([given, time]) => ({ ...given, at: time }));
}

function stepsOf(row, sources, decisions, snapshots = 1) {
  const source = pick(...sources);
  const chunks = (rows) => list(fc.record({ file: pick('one', 'one', 'two'), rows }), 1, 2);
  const unique = fc.uniqueArray(row, { selector: ({ id }) => id, minLength: 2, maxLength: 6 });
  const run = weighted(
    [
      3 * snapshots,
      fc.record({
        snapshot: fc.constant(true),
        chunks: list(fc.record({ file: pick('one', 'two'), rows: unique }), 1, 1),
      }),
    ],
    [snapshots, fc.record({ snapshot: fc.constant(true), chunks: chunks(list(row, 0, 5)) })],
    [4, fc.record({ snapshot: fc.constant(false), chunks: chunks(list(row, 1, 4)) })],
  );
  const number = fc.nat(23);
  const step = (name, fields) => fc.record({ do: fc.constant(name), ...fields });
  const edited = pick(...sources.filter((name) => MAPPED.includes(name)));
  const mapping = weighted([4, pick(...Object.keys(MAPPINGS))], [1, pick('first', 'lenient')]);
  return weighted(
    [44, fc.tuple(source, run).map(([name, given]) => ({ do: 'push', source: name, ...given }))],
    [4, step('pushAgain', { number })],
    [6, step('replay', { source })],
    [3, step('edit', { source: edited, mapping })],
    [5, step('edit', { source: edited, mapping, thenReplay: fc.constant(true) })],
    [3, step('applyModel', { model: oneIn(2, ...Object.keys(MODELS)) })],
    [2, step('remove', { source })],
    [4 * decisions, step('split', { number, isWhole: fc.boolean() })],
    [4 * decisions, step('join', { numbers: list(number, 2, 2) })],
    [2, step('pin', { number, value: pick('pinned', null) })],
    [4, step('answer', { number, isApproved: pick(true, true, false) })],
    [4 * decisions, step('answerQuestions', { numbers: list(number, 1, 3), isApproved: fc.boolean() })],
    [4 * decisions, step('withdraw', { number })],
    [4, step('wait', { days: pick(1, 20, 45, 95) })],
    [2, step('restart', { settings: fc.dictionary(source, pick(50, 200, 'merge', 'distinct'), { maxKeys: 2 }) })],
    [1, step('backUp', {})],
    [1, step('restore', {})],
  );
}

/** One machine gets a new key with each of many runs. */
const rekeying = fc.tuple(pick(...MAPPED, ...NATIVE), list(tidyDevice(HOSTS), 11, 13)).map(([source, rows]) =>
  rows.map((row, at) => {
    const values = Object.entries(machine(1)).filter(([name]) => name in row || name === 'uuid');
    return {
      do: 'push',
      source,
      snapshot: true,
      chunks: [{ file: 'one', rows: [{ id: `k${at}`, ...Object.fromEntries(values) }] }],
    };
  }),
);

const styles = [dirtyDevice, tidyDevice(HOSTS), namedDevice, tangledDevice, twinnedDevice, slippedDevice].flatMap(
  (device) =>
    [['m'], ['m', 'n'], [...MAPPED, ...NATIVE]].flatMap((sources) =>
      [
        { dated: false, programs: 16, decisions: 1 },
        { dated: false, programs: 0, decisions: 3 },
        { dated: true, programs: 2, decisions: 1 },
        { dated: true, programs: 10, decisions: 1 },
        { dated: false, programs: 2, decisions: 0, snapshots: 0 },
      ].map((options) => stepsOf(rowOf(device, options), sources, options.decisions, options.snapshots)),
    ),
);

const tidySteps = stepsOf(rowOf(tidyDevice([...HOSTS, 'k0', 'k1']), { programs: 6 }), [...MAPPED, ...NATIVE], 1);

const history = weighted(...styles.map((steps) => [1, list(steps, 8, 18)]), [
  1,
  fc.tuple(list(tidySteps, 2, 4), rekeying, list(tidySteps, 2, 4)).map((parts) => parts.flat()),
]);

/** Every history ends by asking for what must change nothing. */
const ENDING = [{ do: 'replay', source: 'm' }, { do: 'applyModel' }];

export function historyOf(seed) {
  const [steps] = fc.sample(history, { seed, numRuns: 1, unbiased: true });
  return [...JSON.parse(JSON.stringify(steps)), ...ENDING];
}

/** A history under change brakes that hold a handful of records, with answers to them. */
export function brakedHistoryOf(seed) {
  const brakes = fc.record(Object.fromEntries([...MAPPED, ...NATIVE].map((name) => [name, pick('strict', 'stream')])));
  const answer = fc.record({ do: fc.constant('answerHold'), number: fc.nat(3), isApproved: pick(true, true, false) });
  const dice = fc.tuple(brakes, list(weighted([2, fc.constant([])], [1, answer]), 30, 30));
  const [[settings, answers]] = JSON.parse(JSON.stringify(fc.sample(dice, { seed, numRuns: 1, unbiased: true })));
  const steps = historyOf(seed).map((step) =>
    step.settings ? { ...step, settings: { ...settings, ...step.settings } } : step,
  );
  return [{ do: 'restart', settings }, ...steps.flatMap((step, at) => [step, answers[at] ?? []].flat())];
}

/** Copies of a history that each lack one step, chunk, row or field. */
export function* smallerThan(value) {
  if (typeof value !== 'object' || value === null) return;
  const isRow = 'id' in value;
  for (const [key, item] of Object.entries(value).reverse()) {
    const isRemovable = Array.isArray(value)
      ? typeof item === 'object' && (value.length > 1 || !item.file)
      : isRow && key !== 'id';
    if (isRemovable && Array.isArray(value)) yield value.toSpliced(key, 1);
    else if (isRemovable) yield Object.fromEntries(Object.entries(value).filter(([name]) => name !== key));
  }
  for (const [key, item] of isRow ? [] : Object.entries(value)) {
    for (const smaller of smallerThan(item))
      yield Array.isArray(value) ? value.with(key, smaller) : { ...value, [key]: smaller };
  }
}
