import { useState } from 'preact/hooks';
import type { CiDiff } from '../../../operations/common/ci-diff.js';
import type { DiffCounts } from '../../../operations/common/diff-tally.js';
import { count, plural } from '../lib/words.js';
import { DiffTable } from './diff.js';
import { Card } from './layout.js';

/** What is hardest to take back comes first. */
const KINDS = ['retire', 'join', 'update', 'create'] as const;

interface Part {
  title: string;
  total: number;
  detail?: string;
  has(diff: CiDiff): boolean;
}

const partsByKind = ({ kinds }: DiffCounts): Part[] =>
  KINDS.filter((kind) => kinds[kind] > 0).map((kind) => ({
    title: `To ${kind}`,
    total: kinds[kind],
    has: ({ op }) => op === kind,
  }));

const partsByField = ({ fields }: DiffCounts): Part[] =>
  fields.map(({ field, ...effects }) => ({
    title: field,
    total: effects.filled + effects.changed + effects.cleared,
    detail: Object.entries(effects)
      .flatMap(([effect, cis]) => (cis > 0 ? `${count(cis)} ${effect}` : []))
      .join(', '),
    has: ({ op, fields: changed }) => op !== 'create' && changed.some((diff) => diff.field === field),
  }));

/** `diffs` are a sample, with some of each kind and attribute. `tally` counts all, and each count filters the sample. */
export function DryRunChanges({ diffs, tally }: { diffs: readonly CiDiff[]; tally: DiffCounts }) {
  const [chosen, choose] = useState<Part>();
  const groups = { 'By kind': partsByKind(tally), 'By attribute': partsByField(tally) };
  const total = KINDS.reduce((sum, kind) => sum + tally.kinds[kind], 0);
  const shown = KINDS.flatMap((kind) => diffs.filter((diff) => diff.op === kind && (chosen?.has(diff) ?? true)));
  const matching = chosen?.total ?? total;
  const cut = shown.length < matching && (
    <span class="muted">
      {count(shown.length)} of {count(matching)} are shown
    </span>
  );
  const toggle = (part: Part) => (
    <button
      key={part.title}
      type="button"
      class="small"
      aria-pressed={part.title === chosen?.title}
      onClick={() => choose(part.title === chosen?.title ? undefined : part)}
    >
      {part.title} <span class="muted">{part.detail ?? count(part.total)}</span>
    </button>
  );
  return (
    <Card title={`${plural(total, 'CI')} would change`} aside={cut}>
      <dl class="tally">
        {Object.entries(groups)
          .filter(([, parts]) => parts.length > 0)
          .map(([title, parts]) => (
            <div key={title}>
              <dt>{title}</dt>
              <dd>{parts.map(toggle)}</dd>
            </div>
          ))}
      </dl>
      <DiffTable diffs={shown} isDryRun />
    </Card>
  );
}
