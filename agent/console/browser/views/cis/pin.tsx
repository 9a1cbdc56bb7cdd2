import type { Value } from '../../../../identity/types.js';
import type { Explanation } from '../../../../operations/cis/explain.js';
import { change } from '../../lib/api.js';
import { legible } from '../../lib/words.js';
import { asChoices, Field } from '../../parts/controls.js';
import { askToDecide } from '../../parts/decision-dialog.js';
import { refOf, versionsOf } from './versions.js';

export type Attribute = Explanation['attributes'][number];

/** How each type of value is typed in. The daemon refuses what does not fit the attribute. */
const FORMS = {
  Text: { help: '', read: (text: string): Value => text },
  Number: {
    help: 'A number.',
    read(text: string): Value {
      if (Number.isFinite(Number(text))) return Number(text);
      throw new Error(`“${text}” is not a number.`);
    },
  },
  List: {
    help: 'One entry on each line.',
    read: (text: string): Value => text.split('\n').flatMap((line) => line.trim() || []),
  },
  JSON: {
    help: 'As JSON.',
    read(text: string): Value {
      try {
        return JSON.parse(text);
      } catch {
        throw new Error('The value is not JSON.');
      }
    },
  },
};

type Form = keyof typeof FORMS;

function formOf(value: Value): Form {
  if (value === null || typeof value === 'string') return 'Text';
  if (Array.isArray(value) && value.every((entry) => typeof entry === 'string')) return 'List';
  return typeof value === 'number' ? 'Number' : 'JSON';
}

const textOf = (value: Value): string =>
  formOf(value) === 'JSON' ? JSON.stringify(value) : [value ?? ''].flat().join('\n');

const HOLDS = 'It holds whatever the sources say. A blank keeps the attribute empty.';

function ValueField({ value }: Attribute) {
  const form = formOf(value);
  const kind = form === 'List' || textOf(value).includes('\n') ? 'lines' : 'text';
  return <Field name="value" label="Value" kind={kind} initial={textOf(value)} help={`${FORMS[form].help} ${HOLDS}`} />;
}

const AnyAttribute = () => (
  <>
    <Field name="attribute" label="Attribute" required placeholder="Such as Owner" />
    <Field name="form" label="Type" choices={asChoices(Object.keys(FORMS))} />
    <Field name="value" label="Value" kind="lines" help={`A list has one entry on each line. ${HOLDS}`} />
  </>
);

export const askToPin = (thing: Explanation, attribute?: Attribute) =>
  askToDecide({
    title: attribute ? `Pin ${attribute.name}` : 'Pin an attribute',
    submit: 'Pin',
    body: attribute ? <ValueField {...attribute} /> : <AnyAttribute />,
    async decide(why, entries) {
      const { read } = FORMS[attribute ? formOf(attribute.value) : (entries.text('form') as Form)];
      return change('pin', {
        ref: refOf(thing),
        attribute: attribute?.name ?? entries.text('attribute').trim(),
        value: entries.optional('value') ? read(entries.text('value').trim()) : null,
        versions: versionsOf(thing),
        why,
      });
    },
  });

export const askToUnpin = (thing: Explanation, { name }: Attribute) =>
  askToDecide({
    title: `Unpin ${name}`,
    submit: 'Unpin',
    body: <p>The sources decide {legible(name)} again. All of its pins are withdrawn, and stay on record.</p>,
    async decide(why) {
      await change('unpin', { ref: refOf(thing), attribute: name, versions: versionsOf(thing), why });
      return `${name} is no longer pinned.`;
    },
  });
