import { sameValue } from '../identity/claim.js';
import { labelOf, refText } from '../identity/types.js';
import type { Explanation } from '../operations/cis/explain.js';
import type { ResultOf } from '../operations/operations.js';
import type { ShownDecision } from '../operations/review/shown-decision.js';
import { describeField } from './describe-report.js';
import { showSightings, showTime, showValue, table } from './terminal.js';

type Member = Explanation['members'][number];
type Attribute = Explanation['attributes'][number];

const section = (title: string, lines: string[]): string[] =>
  lines.length > 0 ? [title, ...lines.map((line) => `  ${line}`)] : [];

export function describeDecision({ id, summary, by, at, why, withdrawn, overruledBy }: ShownDecision): string {
  const signed = (signature: { by: string; at: string; why?: string }) =>
    `${signature.by}, ${showTime(signature.at)}${signature.why ? `: ${signature.why}` : ''}`;
  const end = withdrawn ? `; withdrawn (${signed(withdrawn)})` : overruledBy ? `; overruled by ${overruledBy}` : '';
  return `${id}  ${summary} (${signed({ by, at, why })})${end}`;
}

function describeMember(member: Member): string[] {
  const { ref, gone, mappingVersion, matches, unusable, supersededBy } = member;
  const state = gone ? `${gone.why} ${showTime(gone.at)}` : `${showSightings(member)}, mapping ${mappingVersion}`;
  return [
    `${ref}  (${state})`,
    ...(supersededBy ? [`  superseded by ${supersededBy}`] : []),
    ...matches.map(
      (match) =>
        `  ${match.takeover ? 'same thing as' : 'matches'} ${match.with} by ${match.by} (rank ${match.rank}, since ${showTime(match.at)})`,
    ),
    ...unusable.map(({ attribute, value, why }) => `  ${attribute} ${showValue(value)} does not count: ${why}`),
  ];
}

const describeOrigin = ({ ref, origin, chunk, at }: NonNullable<Attribute['from']>): string =>
  `${ref} (${origin ?? 'expired'} chunk ${chunk}, ${showTime(at)})`;

function describeAttribute({ name, value, pin, from, losers }: Attribute): string[] {
  const asSaid = (said: Attribute['value']) => (sameValue(said, value) ? '' : `, as ${showValue(said)}`);
  return [
    `${name} = ${showValue(value)}`,
    ...(pin ? [`  pinned by ${pin}`] : from ? [`  from ${describeOrigin(from)}${asSaid(from.value)}`] : []),
    ...losers.map((loser) =>
      loser.agrees
        ? `  also ${describeOrigin(loser)}${asSaid(loser.value)}`
        : `  not ${showValue(loser.value)} of ${describeOrigin(loser)}: ${loser.why}`,
    ),
  ];
}

function describeItem({ id, kind, reason, approval, dismissed }: Explanation['review'][number]): string[] {
  const heading = `${id}  ${kind}${dismissed ? ', dismissed' : ''}`;
  if (kind !== 'failed') return [heading];
  return [
    `${heading}: ${reason}`,
    ...(approval ? [`  To try again: cmdb-bridge review approve ${id}`] : []),
    ...(dismissed ? [] : [`  To leave it as it is: cmdb-bridge review dismiss ${id}`]),
  ];
}

export function describeExplanation(explanation: Explanation): string[] {
  const { ci, held, members } = explanation;
  const heading = ci
    ? `${ci.id}  ${ci.class} ${JSON.stringify(labelOf(ci.attributes, members[0]?.ref))}, ${ci.status}`
    : held
      ? `Held: ${held}`
      : `${members[0]?.ref} is gone, and belongs to no CI.`;
  return [
    heading,
    ...explanation.gaps,
    ...section('Members', members.flatMap(describeMember)),
    ...section('Attributes', explanation.attributes.flatMap(describeAttribute)),
    ...section('Relations', [
      ...(ci?.relations ?? []).map(({ type, to }) => `${type} ${to}`),
      ...explanation.waitingRelations.map(({ type, to }) => `${type} ${to}: waits until that is a CI`),
    ]),
    ...section(
      'Turned down',
      explanation.turnedDown.map(({ ref, ci: other, why }) => `${ref}${other ? ` (${other})` : ''}: ${why}`),
    ),
    ...section('Decisions', explanation.decisions.map(describeDecision)),
    ...section('Review items', explanation.review.flatMap(describeItem)),
    ...section(
      'In targets',
      explanation.records.map(({ target, record }) => `${target}: ${record}`),
    ),
    ...section(
      'Not delivered',
      explanation.setAside.map(({ target, kind, reason }) => `${target}, ${kind}: ${reason}`),
    ),
    ...describeHistory(explanation),
  ];
}

const describeHistory = ({
  history,
  hasOlderHistory,
  created,
}: Pick<Explanation, 'history' | 'hasOlderHistory' | 'created'>) =>
  section('History', [
    ...history.flatMap(({ at, cause, fields }) => [
      `${showTime(at)}  ${cause}`,
      ...fields.map((field) => `  ${describeField(field)}`),
    ]),
    ...(hasOlderHistory ? ['… "changes --ci" has the older ones'] : []),
    ...(created ? [`${showTime(created)}  created`] : []),
  ]);

export const describePast = ({ at, found }: ResultOf<'explain-past'>): string[] =>
  found.flatMap(({ ci, label, attributes, ...past }, position) => [
    ...(position > 0 ? [''] : []),
    `${ci.id}  ${ci.class} ${JSON.stringify(label)}, ${ci.status}, as it was at ${showTime(at)}`,
    ...section('Members', ci.members.map(refText)),
    ...section(
      'Attributes',
      table(
        attributes.map(({ name, value, since, cause }) => [
          name,
          showValue(value),
          since ? `since ${showTime(since)}, ${cause}` : 'since before the history begins',
        ]),
      ),
    ),
    ...section(
      'Relations',
      ci.relations.map(({ type, to }) => `${type} ${to}`),
    ),
    ...describeHistory(past),
  ]);
