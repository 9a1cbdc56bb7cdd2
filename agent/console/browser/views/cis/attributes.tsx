import type { Explanation } from '../../../../operations/cis/explain.js';
import { change } from '../../lib/api.js';
import { href } from '../../lib/route.js';
import { clockTime } from '../../lib/words.js';
import { Action, Checkbox, type Entries, Field, RowAction } from '../../parts/controls.js';
import { askToDecide, askToWithdraw } from '../../parts/decision-dialog.js';
import { Card } from '../../parts/layout.js';
import { Badge, None, Shown } from '../../parts/text.js';

type Attribute = Explanation['attributes'][number];

function pinnedValue(entries: Entries) {
  try {
    return entries.has('isJson') ? JSON.parse(entries.text('value')) : entries.text('value');
  } catch {
    throw new Error('The value is not JSON. Write a number as 16, and a list as ["a", "b"].');
  }
}

function askToPin(ci: string, attribute?: Attribute): void {
  const value = attribute?.value ?? '';
  const isJson = typeof value !== 'string';
  askToDecide({
    title: attribute ? `Pin ${attribute.name}` : 'Pin an attribute',
    submit: 'Pin',
    body: (
      <>
        {!attribute && <Field name="attribute" label="Attribute" required placeholder="Such as Owner" />}
        <Field
          name="value"
          label="Value"
          initial={isJson ? JSON.stringify(value) : value}
          help="It holds whatever the sources say. A blank keeps the attribute empty."
        />
        <Checkbox name="isJson" label="It is JSON: a number or a list" initial={isJson} />
      </>
    ),
    decide: (why, entries) =>
      change('pin', {
        ref: ci,
        attribute: attribute?.name ?? entries.text('attribute'),
        value: pinnedValue(entries),
        why,
      }),
  });
}

/** It leads to the staged chunk, for as long as there is one. */
const Origin = ({ offer: { source, ref, origin, chunk, at } }: { offer: NonNullable<Attribute['from']> }) => (
  <a href={origin && href(['runs', 'chunk', chunk])} title={[ref, origin, clockTime(at)].filter(Boolean).join(', ')}>
    {source}
  </a>
);

function Rows({ attribute, ci, decisions }: { attribute: Attribute } & Pick<Explanation, 'ci' | 'decisions'>) {
  const { name, value, pin, from, losers } = attribute;
  const decision = decisions.find(({ id }) => id === pin);
  return (
    <tbody aria-label={name}>
      <tr>
        <th scope="row" rowSpan={1 + losers.length}>
          {name}
        </th>
        <td class="wide">
          <Shown value={value} />
          {typeof from?.value === 'string' && from.value !== value && (
            <small>
              {' '}
              given as <Shown value={from.value} />
            </small>
          )}
        </td>
        <td class="tight">{pin ? <Badge word="pinned" tone="info" /> : from ? <Origin offer={from} /> : <None />}</td>
        <td class="figure" rowSpan={1 + losers.length}>
          {decision ? (
            <RowAction needs="reviewer" verb="Unpin" subject={name} onAct={() => askToWithdraw(decision)} />
          ) : (
            ci?.status === 'active' && (
              <RowAction needs="reviewer" verb="Pin" subject={name} onAct={() => askToPin(ci.id, attribute)} />
            )
          )}
        </td>
      </tr>
      {losers.map((offer) => (
        <tr key={offer.ref} class="lost">
          <td class="wide">
            <Shown value={offer.value} /> <small>{offer.why}</small>
          </td>
          <td class="tight">
            <Origin offer={offer} />
          </td>
        </tr>
      ))}
    </tbody>
  );
}

export const Attributes = ({ attributes, ci, decisions }: Explanation) => (
  <Card
    title="Attributes"
    aside={
      ci?.status === 'active' && (
        <Action needs="reviewer" look="small" onAct={() => askToPin(ci.id)}>
          Pin another…
        </Action>
      )
    }
  >
    <div class="scrolls">
      <table class="attributes">
        <thead>
          <tr>
            <th scope="col">Attribute</th>
            <th scope="col">Value, and those that lost</th>
            <th scope="col" colSpan={2}>
              Source
            </th>
          </tr>
        </thead>
        {attributes.map((attribute) => (
          <Rows key={attribute.name} attribute={attribute} ci={ci} decisions={decisions} />
        ))}
      </table>
    </div>
  </Card>
);
