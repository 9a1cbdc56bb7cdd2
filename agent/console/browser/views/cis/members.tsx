import type { Explanation } from '../../../../operations/cis/explain.js';
import { legible, relativeTime } from '../../lib/words.js';
import { RowAction } from '../../parts/controls.js';
import { askToJoin, Ruled, type Versions, Withdrawal } from '../../parts/decision-dialog.js';
import { Icon } from '../../parts/icon.js';
import { Card } from '../../parts/layout.js';
import { Badge, RefLink, Seen, Shown, Time } from '../../parts/text.js';
import { askToSplit } from './split.js';
import { refOf, versionsOf } from './versions.js';

type ShownMember = Explanation['members'][number];

const askToSplitOff = (versions: Versions, ref: string) =>
  askToSplit(
    versions,
    ref,
    'Split off a record',
    `${legible(ref)} leaves the other members, and is kept apart from them in later runs.`,
  );

const Evidence = ({ other, matches }: { other: string; matches: ShownMember['matches'] }) => (
  <div class="evidence good">
    <Icon name="check" />
    <div>
      {matches.some(({ takeover }) => takeover) ? 'Succession with' : 'Matches'} <bdi class="mono">{other}</bdi>
      {matches.map(({ by, rank }) => (
        <p key={by} class="muted" title={`An identifier of rank ${rank}`}>
          by {by}
        </p>
      ))}
    </div>
  </div>
);

function Member({ member, thing }: { member: ShownMember; thing: Explanation }) {
  const { ref, gone, lastSeen, feeds, matches, unusable, supersededBy } = member;
  return (
    <li>
      <div class="line">
        <strong class="mono">
          <bdi>{ref}</bdi>
        </strong>
        {gone && <Badge word={gone.why} tone="warn" />}
        {supersededBy && <Badge word="superseded" tone="warn" />}
        {thing.members.length > 1 && (
          <RowAction
            needs="reviewer"
            verb="Split off"
            subject={ref}
            onAct={() => askToSplitOff(versionsOf(thing), ref)}
          />
        )}
      </div>
      <small>
        {gone
          ? `Gone ${relativeTime(gone.at)}`
          : lastSeen && (
              <>
                Seen <Seen {...member} />
              </>
            )}
        {feeds.length > 0 && ` · feed ${feeds.join(', ')}`}
      </small>
      {[...new Set(matches.map((match) => match.with))].map((other) => (
        <Evidence key={other} other={other} matches={matches.filter((match) => match.with === other)} />
      ))}
      {unusable.map(({ attribute, value, why }) => (
        <p key={`${attribute} ${value}`} class="evidence muted">
          <Icon name="close" />
          <span>
            {attribute} “<Shown value={value} />” does not count: {why}
          </span>
        </p>
      ))}
    </li>
  );
}

function KeptApart(thing: Explanation) {
  const { decisions, keptApart } = thing;
  const splits = decisions.filter(({ id }) => keptApart.some(({ decision }) => decision === id));
  return (
    <Card title="Kept apart from">
      <ul class="entries">
        {splits.map((split) => (
          <li key={split.id}>
            {keptApart
              .filter(({ decision }) => decision === split.id)
              .map(({ ref, ci, label }) => (
                <div key={ref} class="line">
                  <RefLink to={ref} /> <Shown value={label} /> <span class="mono muted">{ci}</span>
                </div>
              ))}
            <div class="line">
              <span class="muted">
                By {split.by}, <Time at={split.at} />
                {split.why && `: “${split.why}”`}
              </span>
              <Withdrawal decision={split} versions={versionsOf(thing)} />
            </div>
          </li>
        ))}
      </ul>
    </Card>
  );
}

export function Members(thing: Explanation) {
  const { members, turnedDown, keptApart, decisions } = thing;
  return (
    <div class="stack">
      <Card title={members.length > 1 ? 'Why these records are one CI' : 'Its record'}>
        <ul class="entries">
          {members.map((member) => (
            <Member key={member.ref} member={member} thing={thing} />
          ))}
          {decisions
            .filter(({ kind }) => kind !== 'pin' && kind !== 'split')
            .map((decision) => (
              <li key={decision.id}>
                <Ruled of={decision}>
                  {decision.by} decided to {decision.summary}
                </Ruled>
                {decision.why && <small>“{decision.why}”</small>}
              </li>
            ))}
        </ul>
      </Card>
      {keptApart.length > 0 && <KeptApart {...thing} />}
      {turnedDown.length > 0 && (
        <Card title="Candidates turned down">
          <ul class="entries">
            {turnedDown.map(({ ref, why }) => (
              <li key={ref}>
                <div class="line">
                  <RefLink to={ref} />
                  <RowAction
                    needs="reviewer"
                    verb="Join"
                    subject={ref}
                    onAct={() => askToJoin(versionsOf(thing), refOf(thing), ref)}
                  />
                </div>
                <span class="muted">{why.replace(/^./, (letter) => letter.toUpperCase())}</span>
              </li>
            ))}
          </ul>
        </Card>
      )}
    </div>
  );
}
