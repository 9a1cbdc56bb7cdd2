import { useEffect } from 'preact/hooks';
import { change } from '../../lib/api.js';
import { Drafts } from '../../lib/drafts.js';
import { Action } from '../../parts/controls.js';
import { Card } from '../../parts/layout.js';
import { askToDiscard, askToMerge, Overtaken } from '../../parts/merge.js';
import { toast } from '../../parts/toasts.js';
import { rethrowInFormTerms } from './form-terms.js';
import {
  asRows,
  asSettings,
  lineOf,
  linesOf,
  mergePairs,
  type PairRow,
  type PairSettings,
  problemsOf,
} from './pair-rows.js';
import { PairLists } from './pairs.js';
import { Trial } from './trial.js';

/** An edit, and the pairs that it began from. */
interface PairsDraft {
  rows: PairRow[];
  base: { rows: PairRow[]; digest: string };
}

const isEdited = ({ rows, base }: PairsDraft) => linesOf(rows).join('\n') !== linesOf(base.rows).join('\n');

export const pairDrafts = new Drafts(isEdited);

interface EditPairsProps {
  name: string;
  configured: boolean;
  pairs: PairSettings;
  digest: string;
}

export function EditPairs({ name, configured, pairs, digest }: EditPairsProps) {
  pairDrafts.useChanges();
  const saved = { rows: asRows(pairs), digest };
  const draft = pairDrafts.get(name) ?? { rows: saved.rows, base: saved };
  const { rows, base } = draft;
  const hasOwnChange = (draft: PairsDraft) => isEdited(draft) && isEdited({ ...draft, base: saved });
  const isOvertaken = base.digest !== digest && hasOwnChange(draft);
  // A draft with no change of its own follows what is saved, once that has been read anew.
  useEffect(() => {
    const kept = pairDrafts.get(name);
    if (kept && kept.base.digest !== digest && !hasOwnChange(kept)) pairDrafts.set(name, undefined);
  }, [pairs]);

  const save = async () => {
    const input = { name, ...asSettings(rows), base: base.digest };
    const answer = await change('channel-reshape', input).catch(rethrowInFormTerms(rows));
    pairDrafts.set(name, { rows: pairDrafts.get(name)?.rows ?? rows, base: { rows, digest: answer.pairsDigest } });
    toast(`The pairs of ${name} are saved. They apply from the next message on.`);
  };
  const merge = () =>
    askToMerge({
      subject: `the pairs of ${name}`,
      sides: { base: linesOf(base.rows), mine: linesOf(rows), theirs: linesOf(saved.rows) },
      regions: mergePairs(base.rows, rows, saved.rows),
      onMerged(lines) {
        const known = new Map([...rows, ...saved.rows].map((row) => [lineOf(row), row]));
        const merged = lines.flatMap((line) => known.get(line) ?? []).map((row) => ({ ...row }));
        pairDrafts.set(name, { rows: merged, base: saved });
      },
    });
  const discard = () =>
    askToDiscard({ title: 'Discard your edits?', submit: 'Discard', from: linesOf(base.rows), to: linesOf(rows) }, () =>
      pairDrafts.set(name, undefined),
    );
  const aside = (
    <span class="actions">
      {configured && <span class="muted">To keep a change, make it in the configuration</span>}
      <Action look="small" needs="viewer" disabled={!isEdited(draft)} onAct={discard}>
        Discard edits
      </Action>
      {!configured && (
        <Action look="small" disabled={!isEdited(draft) || isOvertaken || problemsOf(rows).length > 0} onAct={save}>
          Save pairs
        </Action>
      )}
    </span>
  );
  return (
    <Card title="Shift and default" aside={aside}>
      <div class="lead edit-pairs">
        {isOvertaken && <Overtaken onMerge={merge}>Someone has changed these pairs since you began.</Overtaken>}
        <Trial channel={name} rows={rows}>
          <PairLists rows={rows} onChange={(rows) => pairDrafts.set(name, { rows, base })} />
        </Trial>
      </div>
    </Card>
  );
}
