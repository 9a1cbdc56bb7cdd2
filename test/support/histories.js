import fc from 'fast-check';
import { mac, refOf, uuid } from './estate.js';

export const SOURCES = { a: { snapshot: true }, b: { snapshot: true, priority: 200 }, c: {} };

// Few values among few keys, so that matches, vetoes, sharing, moves and ambiguity are the rule.
const sometimes = (...values) =>
  fc.oneof({ weight: 4, arbitrary: fc.constant(undefined) }, { weight: 5, arbitrary: fc.constantFrom(...values) });
const hostKey = fc.constantFrom('h1', 'h2', 'h3', 'h4', 'h5');

const deviceRow = fc.record({
  class: fc.constant('Device'),
  key: hostKey,
  attributes: fc.record({
    SerialNumber: sometimes('SER-A1', 'ser-a1', 'SER-B2', 'SER-C3', 'SER-D4', 'SER-E5', 'N/A', null),
    BiosUuid: sometimes(uuid(1), uuid(2), uuid(3), uuid(4), undefined),
    AssetTag: sometimes('T-17', 'T-28', undefined, undefined),
    MacAddresses: sometimes([mac(1)], [mac(1), mac(2)], [mac(2), mac(3)], [mac(4)], [mac(5), mac(6)], undefined),
    HostName: sometimes('web', 'web.prod', 'web.test', 'db', 'db.prod', 'mail', 'dns.prod'),
    OsName: sometimes('Debian', 'RHEL', null),
  }),
  relations: fc.option(
    hostKey.map((key) => [{ type: 'RunsOn', key }]),
    { nil: undefined, freq: 2 },
  ),
});

const softwareRow = fc.record({
  class: fc.constant('SystemElement'),
  key: fc.constantFrom('s1', 's2', 's3'),
  attributes: fc.record({ DisplayLabel: fc.constantFrom('Oracle', 'nginx'), InstanceName: sometimes('one', 'two') }),
  relations: hostKey.map((key) => [{ type: 'RunsOn', key }]),
});

const deletionRow = fc.record({ key: hostKey, deleted: fc.constant(true) });

const row = fc.oneof(
  { weight: 8, arbitrary: deviceRow },
  { weight: 3, arbitrary: softwareRow },
  { weight: 1, arbitrary: deletionRow },
);

const dated = fc
  .tuple(row, sometimes(1, 2, 3, undefined, undefined, undefined))
  .map(([given, day]) => ({ ...given, observedAt: day && `2026-03-0${day}T08:00:00Z` }));

const machine = (number) => ({
  SerialNumber: `SER-X${number}7`,
  BiosUuid: uuid(number),
  AssetTag: `T-${number}9`,
  MacAddresses: [mac(number)],
  HostName: `web${number}.prod`,
});

/** Mostly its own machine's values, so that plain matches are the rule, and a later row sometimes spoils one. */
const tidyRow = fc
  .tuple(deviceRow, fc.array(fc.nat(19), { minLength: 5, maxLength: 5 }))
  .map(([{ key, attributes, ...rest }, dice]) => {
    const own = Number(key.slice(1));
    const values = Object.keys(machine(own)).flatMap((name, at) =>
      dice[at] > 11 ? [] : [[name, machine(dice[at] === 11 ? (own % 5) + 1 : own)[name]]],
    );
    return { ...rest, key, attributes: { ...Object.fromEntries(values), OsName: attributes.OsName } };
  });

const tidy = fc.oneof(
  { weight: 10, arbitrary: tidyRow },
  { weight: 1, arbitrary: softwareRow },
  { weight: 1, arbitrary: deletionRow },
);

/** A delta's rows for one key apply in order, so only snapshots may repeat a key. */
const runOf = (rows) =>
  fc.constantFrom(...Object.keys(SOURCES)).chain((source) =>
    fc.record({
      source: fc.constant(source),
      rows: fc.oneof(
        { weight: 6, arbitrary: fc.uniqueArray(rows, { selector: ({ key }) => key, minLength: 1, maxLength: 7 }) },
        { weight: SOURCES[source].snapshot ? 1 : 0, arbitrary: fc.array(rows, { maxLength: 7 }) },
      ),
    }),
  );

export const history = fc.oneof(...[dated, tidy].map((rows) => fc.array(runOf(rows), { minLength: 3, maxLength: 8 })));

/** Everything that a user can see, with each CI id replaced by a name that it keeps for life. */
export async function observe(estate, names = new Map()) {
  const cis = await estate.cis();
  for (const ci of cis) if (!names.has(ci.id)) names.set(ci.id, `${names.get('step')} ${ci.members.map(refOf)}`);
  names.set('step', (names.get('step') ?? 0) + 1);
  const sorted = (items) => items.map((item) => JSON.stringify(item)).sort();
  return {
    cis: sorted(
      cis.map(({ id, attributes, relations, ...rest }) => ({
        ...rest,
        id: names.get(id),
        attributes: Object.entries(attributes).sort(),
        relations: relations.map(({ type, to }) => `${type} ${names.get(to)}`).sort(),
      })),
    ),
    review: sorted((await estate.review()).map(({ kind, records }) => [kind, records.toSorted()])),
  };
}

/** The CIs as a reader of the file target would have them. */
export function replayJournal(lines) {
  const cis = new Map();
  for (const { op, revision, at, cause, ...ci } of lines) {
    if ((op === 'create') === cis.has(ci.id)) throw new Error(`The journal has "${op}" of ${ci.id} out of turn.`);
    cis.set(ci.id, ci);
  }
  return [...cis.values()].filter(({ status }) => status !== 'merged').sort((x, y) => x.id.slice(3) - y.id.slice(3));
}
