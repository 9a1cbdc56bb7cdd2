import { useState } from 'preact/hooks';
import type { Lookalike } from '../../../../targets/common/target.js';
import { type Answer, call, change } from '../../lib/api.js';
import { legible } from '../../lib/words.js';
import { Action, type Choice, Field } from '../../parts/controls.js';
import { askToDecide, decidedText } from '../../parts/decision-dialog.js';
import { asOutdated, FormDialog } from '../../parts/dialog.js';
import { Message, Notice } from '../../parts/states.js';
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

interface ConfirmProps {
  waiting: WaitingCi;
  preview: Answer<'bind-preview'>;
  onBind(): Promise<string>;
}

const ciText = ({ ci, label }: { ci: string; label: string }) => (label ? `${ci} “${legible(label)}”` : ci);

function ConfirmBinding({ waiting, preview: { record, label, holder, namesake }, onBind }: ConfirmProps) {
  return (
    <FormDialog
      title={`Bind ${waiting.ci} to ${record}?`}
      submit={holder ? `Take it from ${holder.ci}` : 'Bind to this record'}
      danger={(holder ?? namesake) !== undefined}
      onSubmit={onBind}
    >
      <p>
        {record} is{' '}
        <strong>
          <Shown value={label} />
        </strong>
        . It is overwritten with the values of {ciText(waiting)}.
      </p>
      {holder && <Notice tone="warn">It is the record of {ciText(holder)}, which would lose it.</Notice>}
      {!holder && namesake && (
        <Notice tone="warn">No CI is bound to it yet, but {ciText(namesake)} has that name.</Notice>
      )}
      {!holder && !namesake && <p>No other CI has it.</p>}
    </FormDialog>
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
    async decide(why, entries) {
      const isTyped = entries.text('record') === OTHER;
      const choice = { ref: ci, target, record: entries.text(isTyped ? 'id' : 'record'), asOf };
      const preview = choice.record === 'new' ? undefined : await call('bind-preview', choice).catch(asOutdated);
      const takeFrom = preview?.holder?.ci ?? null;
      const bind = () => change('bind', { ...choice, takeFrom, why }).then(decidedText, asOutdated);
      // One wrong digit names another machine's record.
      if (!preview?.record || !(isTyped || takeFrom)) return bind();
      return <ConfirmBinding waiting={{ ci, label, candidates }} preview={preview} onBind={bind} />;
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
