import type { Explanation } from '../../../../operations/cis/explain.js';
import { legible, relativeTime } from '../../lib/words.js';
import { RowAction } from '../../parts/controls.js';
import { askToJoin } from '../../parts/decision-dialog.js';
import { Icon } from '../../parts/icon.js';
import { Card } from '../../parts/layout.js';
import { Badge, RefLink, Seen, Shown } from '../../parts/text.js';
import { askToSplit } from './split.js';

type ShownMember = Explanation['members'][number];

const askToSplitOff = (ref: string) =>
  askToSplit(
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

function Member({ member, canLeave }: { member: ShownMember; canLeave: boolean }) {
  const { ref, gone, lastSeen, feeds, matches, unusable, supersededBy } = member;
  return (
    <li>
      <div class="line">
        <strong class="mono">
          <bdi>{ref}</bdi>
        </strong>
        {gone && <Badge word={gone.why} tone="warn" />}
        {supersededBy && <Badge word="superseded" tone="warn" />}
        {canLeave && <RowAction needs="reviewer" verb="Split off" subject={ref} onAct={() => askToSplitOff(ref)} />}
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

export const Members = ({ ci, members, turnedDown, decisions }: Explanation) => (
  <div class="stack">
    <Card title={members.length > 1 ? 'Why these records are one CI' : 'Its record'}>
      <ul class="entries">
        {members.map((member) => (
          <Member key={member.ref} member={member} canLeave={members.length > 1} />
        ))}
        {decisions
          .filter(({ kind }) => kind !== 'pin')
          .map(({ id, summary, by, why }) => (
            <li key={id}>
              <span>
                {by} decided to {summary}
              </span>
              {why && <small>“{why}”</small>}
            </li>
          ))}
      </ul>
    </Card>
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
                  onAct={() => askToJoin(ci?.id ?? members[0]?.ref ?? '', ref)}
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
