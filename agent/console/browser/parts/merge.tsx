import { diffIndices } from 'node-diff3';
import { useMemo } from 'preact/hooks';
import { choicesOf, type Region, type Sides } from '../lib/merge.js';
import { legible, plural } from '../lib/words.js';
import type { Entries } from './controls.js';
import { FormDialog, openDialog } from './dialog.js';
import { Notice } from './states.js';

interface LineChangesProps {
  title: string;
  from: string[];
  to: string[];
  isNumbered?: boolean;
}

const shown = (line: string) => legible(line.trimStart()) || ' ';

/** Only the lines that differ. */
export function LineChanges({ title, from, to, isNumbered }: LineChangesProps) {
  const hunks = useMemo(() => diffIndices(from, to), [from, to]);
  return (
    <section class="line-changes" aria-label={title}>
      <h3>{title}</h3>
      <div class="lines mono">
        {hunks.length === 0 && <small>None</small>}
        {hunks.map(({ buffer1Content: removed, buffer2Content: added, buffer2: [start] }) => (
          <div key={start}>
            {isNumbered && <small>Line {start + 1}</small>}
            {removed.map((line, position) => (
              <del key={`-${position}`}>{shown(line)}</del>
            ))}
            {added.map((line, position) => (
              <ins key={`+${position}`}>{shown(line)}</ins>
            ))}
          </div>
        ))}
      </div>
    </section>
  );
}

const Conflict = ({ number, choices }: { number: number; choices: Record<string, string[]> }) => (
  <fieldset class="conflict">
    <legend>Conflict {number}: which stays?</legend>
    {Object.entries(choices).map(([side, lines]) => (
      <label key={side}>
        <input type="radio" name={`conflict-${number}`} value={side} required />
        <strong>{side}</strong>
        <span class="mono">{lines.length > 0 ? lines.join('\n').split('\n').map(shown).join('\n') : '(removed)'}</span>
      </label>
    ))}
  </fieldset>
);

interface Merge {
  subject: string;
  sides: Sides;
  regions: Region[];
  /** The lines are those of a text: they have numbers, and a conflict may keep both of its sides. */
  isText?: boolean;
  onMerged(lines: string[]): void;
}

/** Shows both edits, and has each conflict settled. Nothing is saved. */
export function askToMerge({ subject, sides: { base, mine, theirs }, regions, isText = false, onMerged }: Merge): void {
  const conflicts = regions.filter((region): region is Sides => !Array.isArray(region));
  const choices = (conflict: Sides): Record<string, string[]> =>
    isText ? choicesOf(conflict) : { Theirs: conflict.theirs, Yours: conflict.mine };
  const merge = (entries: Entries) => {
    const chosen = (conflict: Sides) =>
      choices(conflict)[entries.text(`conflict-${conflicts.indexOf(conflict) + 1}`)] ?? [];
    onMerged(regions.flatMap((region) => (Array.isArray(region) ? region : chosen(region))));
    return 'The changes are merged, but not yet saved.';
  };
  openDialog(
    <FormDialog title={`Merge the changes to ${subject}`} submit="Merge" wide onSubmit={merge}>
      <div class="columns even">
        <LineChanges title="Their changes" from={base} to={theirs} isNumbered={isText} />
        <LineChanges title="Your changes" from={base} to={mine} isNumbered={isText} />
      </div>
      {conflicts.length === 0 ? (
        <Notice tone="good">The changes do not conflict, so merging keeps them all.</Notice>
      ) : (
        <Notice tone="warn">{plural(conflicts.length, 'conflict')} to settle. All other changes are kept.</Notice>
      )}
      {conflicts.map((conflict, index) => (
        <Conflict key={index} number={index + 1} choices={choices(conflict)} />
      ))}
    </FormDialog>,
  );
}

/** Says that an edit's base is no longer what is saved. */
export const Overtaken = ({ children, onMerge }: { children: string; onMerge(): void }) => (
  <Notice
    tone="warn"
    aside={
      <span class="actions">
        <button type="button" class="small" onClick={onMerge}>
          Compare and merge…
        </button>
      </span>
    }
  >
    {children} Merge that change with yours before you save.
  </Notice>
);

/** Asks before edits are dropped, and shows them. */
export const askToDiscard = (
  { title, submit, ...changes }: LineChangesProps & { submit: string },
  discard: () => unknown,
): void =>
  openDialog(
    <FormDialog title={title} submit={submit} danger wide onSubmit={discard}>
      <LineChanges title="These edits are not saved, and will be lost" {...changes} />
    </FormDialog>,
  );
