import { type ComponentChildren, isValidElement, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { ShownDecision } from '../../../operations/review/shown-decision.js';
import { call, change, session } from '../lib/api.js';
import { useLoad, useSettled } from '../lib/query.js';
import { href } from '../lib/route.js';
import { legible, plural } from '../lib/words.js';
import { type Entries, Field, RowAction, useMay } from './controls.js';
import { FormDialog, openDialog } from './dialog.js';
import { Loaded } from './states.js';
import type { Column } from './table.js';
import { Badge, Chips, None, Shown, Time } from './text.js';

/** By the ref of each CI that a decision rests on, its version as it was shown. */
export type Versions = Record<string, string>;

interface Question {
  title: string;
  submit: string;
  danger?: boolean;
  body: ComponentChildren;
  /** May resolve to a dialog that asks once more. */
  decide(why: string | undefined, entries: Entries): Promise<string | VNode | { decision: ShownDecision }>;
}

export const decidedText = ({ decision }: { decision: ShownDecision }): string => `Decided: ${decision.summary}`;

/** Every decision says what it will do, and asks why. */
export function askToDecide({ body, decide, ...dialog }: Question): void {
  const onSubmit = async (entries: Entries) => {
    const outcome = await decide(entries.optional('why'), entries);
    return typeof outcome === 'string' || isValidElement(outcome) ? outcome : decidedText(outcome);
  };
  openDialog(
    <FormDialog {...dialog} onSubmit={onSubmit}>
      {body}
      <Field
        name="why"
        label="Reason"
        placeholder="Optional"
        help={`Recorded with your name, ${session.value?.name}.`}
      />
    </FormDialog>,
  );
}

export const askToWithdraw = ({ id, kind, summary }: ShownDecision, versions?: Versions) =>
  askToDecide({
    title: `Withdraw ${id}`,
    submit: 'Withdraw',
    body: (
      <>
        <p>“{legible(summary)}” will no longer hold. It stays on record.</p>
        {kind === 'pin' && (
          <p>Any other pin of that attribute still holds. Unpin, on the CI's page, withdraws them all.</p>
        )}
      </>
    ),
    decide: (why) => change('decision-withdraw', { id, versions, why }).then(() => `${id} is withdrawn.`),
  });

/** A list of all decisions has the versions with each, the names of its CIs, and of a revert a run that is still staged. */
type ListedDecision = ShownDecision & { versions?: Versions; names?: string[]; run?: number };

export function Withdrawal({
  decision,
  versions = decision.versions,
}: {
  decision: ListedDecision;
  versions?: Versions;
}) {
  const { id, kind, withdrawn, isFinal, run } = decision;
  const mayDecide = useMay('reviewer');
  if (withdrawn) return <span class="muted">Withdrawn by {withdrawn.by}</span>;
  if (isFinal) return null;
  if (kind === 'revert' && !run) return <span class="muted">No longer staged</span>;
  // The run's page shows a dry run first.
  if (run) return <a href={href(['runs', run])}>{mayDecide ? 'Apply again…' : 'Open the run'}</a>;
  return <RowAction needs="reviewer" verb="Withdraw" subject={id} onAct={() => askToWithdraw(decision, versions)} />;
}

/** What was decided, struck out once it no longer holds. */
export const Ruled = ({
  of: { withdrawn, overruledBy },
  children,
}: {
  of: ShownDecision;
  children: ComponentChildren;
}) => (
  <span>
    {withdrawn || overruledBy ? <s class="muted">{children}</s> : children}{' '}
    {overruledBy && <Badge word="overruled" tone="warn" />} {overruledBy && <span class="muted">by {overruledBy}</span>}
  </span>
);

export const decisionColumns = (versions?: Versions): Column<ListedDecision>[] => [
  { title: 'Id', kind: 'tight', cell: ({ id }) => <span class="mono">{id}</span> },
  { title: 'Kind', kind: 'tight', cell: ({ kind }) => <Badge word={kind} tone="plain" /> },
  {
    title: 'Decision',
    cell: (decision) => (
      <>
        <Ruled of={decision}>{decision.summary}</Ruled>
        {!!decision.names?.length && <Chips words={decision.names} />}
      </>
    ),
  },
  { title: 'Reason', cell: ({ why }) => why || <None /> },
  { title: 'By', kind: 'tight', cell: ({ by }) => by },
  { title: 'When', kind: 'tight', cell: ({ at }) => <Time at={at} /> },
  { title: '', kind: 'figure', cell: (decision) => <Withdrawal decision={decision} versions={versions} /> },
];

function CandidatePicker({ except }: { except: string }) {
  const [typed, setTyped] = useState('');
  const search = useSettled(typed.trim());
  const found = useLoad(search, async (signal) =>
    search ? call('ci-list', { search }, { signal }) : { rows: [], next: undefined },
  );
  return (
    <>
      <label class="field">
        The other CI
        <input
          required
          placeholder="Any identifier, a CI id or source:key"
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
      </label>
      <Loaded query={found}>
        {({ rows, next }) => {
          const others = rows.filter(({ ref }) => ref !== except);
          if (search && others.length === 0)
            return <p class="muted">{next ? 'No other CI has that identifier or id.' : 'No other CI was found.'}</p>;
          if (others.length === 0) return null;
          return (
            <>
              <div class="listing candidates">
                {others.map(({ ref, label, sources, version }) => (
                  <label key={ref} class="checkbox">
                    <input type="radio" name="other" value={ref} required />
                    <input type="hidden" name={`version of ${ref}`} value={version} />
                    <Shown value={label} /> <span class="mono muted">{ref}</span> <Chips words={sources} />
                  </label>
                ))}
              </div>
              <small role="status">
                {next
                  ? `Only the first ${others.length} are listed. Type more to find another.`
                  : `${plural(others.length, 'CI')} found`}
              </small>
            </>
          );
        }}
      </Loaded>
    </>
  );
}

export const askToJoin = (versions: Versions, ref: string, other?: string, onJoined?: () => void) =>
  askToDecide({
    title: other ? 'Join two into one CI' : `Join ${ref} with another CI`,
    submit: 'Join',
    body: (
      <>
        {other ? <Chips words={[ref, other]} /> : <CandidatePicker except={ref} />}
        <p>They become one CI, whatever their identifiers say. The older id survives.</p>
      </>
    ),
    async decide(why, entries) {
      const chosen = other ?? entries.optional('other');
      if (!chosen) throw new Error('Choose the other CI.');
      const picked = other ? {} : { [chosen]: entries.text(`version of ${chosen}`) };
      const outcome = await change('join', { refs: [ref, chosen], versions: { ...versions, ...picked }, why });
      onJoined?.();
      return outcome;
    },
  });
