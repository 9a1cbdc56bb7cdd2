import assert from 'node:assert/strict';
import { attributesOf, farKeysOf } from '../../dist/agent/identity/claim.js';
import { currentRelationsOf } from '../../dist/agent/identity/merge.js';
import { exportedCi } from '../../dist/agent/identity/types.js';
import { publicCi } from '../../dist/agent/state/records.js';
import { claimsIn, heldBack } from '../../dist/agent/sync/core/held-retirement.js';
import { refOf } from '../support/estate.js';
import { replayJournal } from '../support/histories.js';
import { claimOf, isLive, plainPart } from './claims.js';
import { areSeveralThings, ciOf, describeAll, groupBy, plain, scopesOf, standingIn } from './identification.js';

const sorted = (items) => items.map((item) => JSON.stringify(item)).sort();
const inOrder = (record) => Object.entries(record).sort();
const membersOf = ({ members }) => members.map((one) => `${refOf(one)}${one.gone ? ' gone' : ''}`).sort();
export const claimText = (claim) => [
  refOf(claim),
  claim.parts.map(({ feed, class: ciClass }) => `${feed} ${ciClass}`),
  inOrder(attributesOf(claim)),
  farKeysOf(claim, 'RunsOn'),
];

const upTo = (count) => Array.from({ length: count }, (_, at) => at + 1);

export async function reviewOf(state) {
  const items = [];
  // A notice about a column's values concerns no claim, so the model has none.
  for await (const [, item] of state.review.entries()) if (item.attribute === undefined) items.push(item);
  return items;
}

/** The sets of different things that share a value. Names that are complete and differ are not shared, nor are versions. */
function sharedValues(world) {
  const holdings = describeAll(world)
    .filter(({ claim }) => isLive(claim))
    .flatMap((one) =>
      [...one.tokens].flatMap(([text, token]) =>
        scopesOf(one, token).map((scope) => ({ ...one, token, value: text + scope })),
      ),
    );
  const likenessOf = ({ token, profile: { name } }) => {
    if (token.kind === 'value') return [''];
    return name.isGeneric || (token.kind === 'short-name' && name.full)
      ? []
      : [name.variant ?? (name.full ? '' : name.realm)];
  };
  return groupBy(holdings, ({ value }) => [value])
    .map((holders) =>
      groupBy(holders, ({ claim }) => [claim.source])
        .filter((ofSource) => areSeveralThings(world, ofSource, ofSource[0].token))
        .flatMap((ofSource) => groupBy(ofSource, likenessOf).filter(({ length }) => length > 1)),
    )
    .filter(({ length }) => length > 0)
    .map((sharers) =>
      sharers
        .flat()
        .map(({ claim }) => refOf(claim))
        .sort(),
    );
}

/** Holds the agent to the reference. `ids` pairs the two's CIs for life, so an id that moves is a difference. */
export async function compareWithReference(agent, { world }, ids) {
  const actual = await agent.read(async (state) => {
    const review = await reviewOf(state);
    const stored = upTo(state.totals.cis).flatMap((id) => state.cis.get(id) ?? []);
    const heldBy = (source) => [...claimsIn(heldBack(state, source))].map((id) => refOf(state.claims.require(id)));
    return {
      claims: upTo(state.totals.claims).map((id) => state.claims.require(id)),
      // A restore keeps the ids that were given out since the backup, as CIs with no member.
      cis: stored.filter(({ members }) => members.length > 0),
      exported: stored
        .filter(({ status }) => status !== 'merged')
        .map((ci) => JSON.parse(JSON.stringify(exportedCi(publicCi(ci))))),
      of: (...kinds) => review.filter(({ kind }) => kinds.includes(kind)),
      retirements: review
        .filter(({ kind }) => kind === 'retirement')
        .map(({ id, source }) => [heldBy(source).sort(), state.dismissals.get(id) !== undefined]),
    };
  });
  const same = (what, ours, theirs) => assert.deepEqual({ [what]: sorted(ours) }, { [what]: sorted(theirs) });

  same(
    'live claims',
    actual.claims.filter(isLive).map(claimText),
    world.claims.filter(isLive).map((claim) => claimText({ ...claim, parts: claim.parts.map(plainPart) })),
  );

  const expected = world.cis.filter(({ members }) => members.length > 0);
  same('members', actual.cis.map(membersOf), expected.map(membersOf));
  for (const ci of actual.cis.filter(({ id }) => !ids.has(id))) {
    const isFree = ({ id }) => ![...ids.values()].includes(id);
    const match = expected.find((other) => isFree(other) && `${membersOf(other)}` === `${membersOf(ci)}`);
    assert.ok(match, `The CI of ${membersOf(ci)} has a new id, and should have kept one.`);
    ids.set(ci.id, match.id);
  }
  const relationsOf = ({ id, members }) => {
    const live = members.filter(({ gone }) => !gone).map(({ claim }) => plain(world.claims[claim - 1]));
    return live
      .flatMap((claim) =>
        currentRelationsOf(claim, live, standingIn(world)).map(
          ([, key]) => ciOf(world, claimOf(world, claim.source, key))?.id,
        ),
      )
      .filter((to) => to !== undefined && to !== id);
  };
  const ciText = (ci, id, relations) => [
    id,
    ci.status,
    ci.class,
    membersOf(ci),
    inOrder(ci.attributes),
    [...new Set(relations)].sort(),
  ];
  same(
    'CIs',
    actual.cis.map((ci) =>
      ciText(
        ci,
        ids.get(ci.id),
        ci.relations.map(({ to }) => ids.get(to)),
      ),
    ),
    expected.map((ci) => ciText(ci, ci.id, relationsOf(ci))),
  );

  const sources = Object.entries(world.sources);
  same('failed work', actual.of('failed'), []);
  same(
    'held records',
    actual.of('ambiguous', 'unidentifiable').map(({ records, kind }) => ({ ref: records[0], kind })),
    world.held,
  );
  same(
    'suspected duplicates',
    actual.of('suspected-duplicate').map(({ records, waiting = [] }) => [records, waiting]),
    world.questions.map(({ parties, waiting }) => [[...parties, ...waiting], waiting]),
  );
  same(
    'shared values',
    actual.of('shared-identifier').map(({ records }) => records),
    sharedValues(world),
  );
  same(
    'rejections',
    actual.of('rejected').flatMap(({ records }) => records),
    sources.flatMap(([source, { rejections }]) => [...rejections.values()].map(({ key }) => `${source}:${key}`)),
  );
  same(
    'held runs',
    actual.of('mass-change').map(({ source, run }) => [source, run]),
    sources.flatMap(([source, { held, waiting }]) => (held ? [[source, waiting[0].id]] : [])),
  );
  same(
    'retirements',
    actual.retirements,
    sources.flatMap(([, { retirement }]) =>
      retirement
        ? [[[...new Set(retirement.pairs.map(([claim]) => refOf(claim)))].sort(), Boolean(retirement.dismissal)]]
        : [],
    ),
  );

  const told = replayJournal(agent.journal());
  const isKnown = ({ id, status }) => status === 'active' || told.some((ci) => ci.id === id);
  assert.deepEqual({ 'file target': told }, { 'file target': actual.exported.filter(isKnown) });
}
