import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { Value } from '../../../../identity/types.js';
import { call } from '../../lib/api.js';
import { useLoad, useSettled } from '../../lib/query.js';
import { MappedRecord } from '../../parts/diff.js';
import { ErrorNotice } from '../../parts/states.js';
import { Json } from '../../parts/text.js';
import { rethrowInFormTerms } from './form-terms.js';
import { asSettings, type PairRow, problemsOf } from './pair-rows.js';

interface TrialProps {
  /** The channel whose other settings apply. */
  channel?: string;
  settings?: Record<string, Value>;
  /** Absent for Kafka, which has no pairs. */
  rows?: PairRow[];
  /** What stands above the sample. */
  children?: ComponentChildren;
}

/** A sample message, and what becomes of it as it and the settings are typed. */
export function Trial({ channel, settings, rows, children }: TrialProps) {
  const [sample, setSample] = useState('');
  const hasProblems = problemsOf(rows ?? []).length > 0;
  const input = { sample, channel, asRecords: true, settings: { ...settings, ...(rows && asSettings(rows)) } };
  const question = useSettled(sample.trim() && !hasProblems ? JSON.stringify(input) : '');
  const { data, error } = useLoad(question, async (signal) =>
    question ? call('channel-try', JSON.parse(question), { signal }).catch(rethrowInFormTerms(rows ?? [])) : undefined,
  );
  const trial = hasProblems ? undefined : data;
  return (
    <div class="columns even">
      <div class="stack">
        {children}
        <label class="field">
          Sample message
          <textarea
            class="mono"
            rows={4}
            spellcheck={false}
            placeholder='{"alert": {"host": "web01"}}'
            onInput={(event) => setSample(event.currentTarget.value)}
          />
        </label>
      </div>
      <section class="trial" aria-label="What becomes of the sample" aria-live="polite">
        <ErrorNotice error={error} />
        {!trial && !error && (
          <p class="muted">
            {hasProblems && sample
              ? 'The trial goes on once the pairs are mended.'
              : 'Paste a sample message to see what becomes of it. Nothing is sent or stored.'}
          </p>
        )}
        {trial?.requests.map((request, position) => (
          <Json key={position} value={request} />
        ))}
        <ul class="entries">
          {trial?.outcomes.map((outcome, position) => (
            <MappedRecord key={position} outcome={outcome} isUnidentifiable={trial.unidentifiable.includes(position)} />
          ))}
        </ul>
      </section>
    </div>
  );
}
