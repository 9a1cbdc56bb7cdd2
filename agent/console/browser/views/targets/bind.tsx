import { useState } from 'preact/hooks';
import type { Lookalike } from '../../../../targets/common/target.js';
import { change } from '../../lib/api.js';
import { legible } from '../../lib/words.js';
import { Action, type Choice, Field } from '../../parts/controls.js';
import { askToDecide } from '../../parts/decision-dialog.js';
import { Message } from '../../parts/states.js';
import { Chips, Shown } from '../../parts/text.js';

export interface WaitingCi {
  ci: string;
  label: string;
  reason?: string;
  candidates: Lookalike[];
}

interface BindProps {
  target: string;
  waiting: WaitingCi;
  /** The latest decision when the CI was shown. */
  asOf: number;
}

const OTHER = 'other';

const candidateText = ({ record, label }: Lookalike) => (label ? `${record}: ${label}` : record);

function RecordPicker({ candidates }: Pick<WaitingCi, 'candidates'>) {
  const [chosen, setChosen] = useState('');
  const options: Choice[] = [
    ...candidates.map((one): Choice => [one.record, legible(candidateText(one))]),
    ['new', 'None of them: create a new record'],
    [OTHER, 'Another record'],
  ];
  return (
    <>
      {options.map(([value, title]) => (
        <label key={value} class="checkbox">
          <input type="radio" name="record" value={value} required onChange={() => setChosen(value)} />
          {title}
        </label>
      ))}
      {chosen === OTHER && <Field name="id" label="Its id" kind="code" placeholder="412, or device 412" required />}
    </>
  );
}

const askToBind = ({ target, waiting: { ci, label, candidates }, asOf }: BindProps) =>
  askToDecide({
    title: `Bind ${ci} to a record of ${target}`,
    submit: 'Bind',
    body: (
      <>
        <p>
          Which record is{' '}
          <strong>
            <Shown value={label || ci} />
          </strong>
          ?
        </p>
        <RecordPicker candidates={candidates} />
        <p>The CI's values are written to that record. If you withdraw this decision, what was written stays.</p>
      </>
    ),
    decide(why, entries) {
      const record = entries.text(entries.text('record') === OTHER ? 'id' : 'record');
      return change('bind', { ref: ci, target, record, asOf, why });
    },
  });

/** A CI that waits for another needs no decision. */
export const BindButton = (props: BindProps) =>
  props.waiting.candidates.length === 0 ? null : (
    <Action look="small" needs="reviewer" label={`Bind ${props.waiting.ci}`} onAct={() => askToBind(props)}>
      Bind…
    </Action>
  );

/** The candidates stand in for the daemon's words, which name a command. */
export function WhyItWaits({ reason = '', candidates }: WaitingCi) {
  if (candidates.length > 0) {
    return (
      <>
        It may be <Chips words={candidates.map(candidateText)} />
      </>
    );
  }
  return <Message text={legible(reason)} />;
}
