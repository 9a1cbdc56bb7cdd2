import type { Explanation } from '../../../../operations/cis/explain.js';
import { href } from '../../lib/route.js';
import { clockTime } from '../../lib/words.js';
import { Action, RowAction } from '../../parts/controls.js';
import { Card } from '../../parts/layout.js';
import { Badge, None, Shown } from '../../parts/text.js';
import { type Attribute, askToPin, askToUnpin } from './pin.js';

/** It leads to the staged chunk, for as long as there is one. */
const Origin = ({ offer: { source, ref, origin, chunk, at } }: { offer: NonNullable<Attribute['from']> }) => (
  <a href={origin && href(['runs', 'chunk', chunk])} title={[ref, origin, clockTime(at)].filter(Boolean).join(', ')}>
    {source}
  </a>
);

function Rows({ attribute, thing }: { attribute: Attribute; thing: Explanation }) {
  const { name, value, pin, from, losers } = attribute;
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
          {pin ? (
            <RowAction needs="reviewer" verb="Unpin" subject={name} onAct={() => askToUnpin(thing, attribute)} />
          ) : (
            thing.ci?.status === 'active' && (
              <RowAction needs="reviewer" verb="Pin" subject={name} onAct={() => askToPin(thing, attribute)} />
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

export const Attributes = (thing: Explanation) => (
  <Card
    title="Attributes"
    aside={
      thing.ci?.status === 'active' && (
        <Action needs="reviewer" look="small" onAct={() => askToPin(thing)}>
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
        {thing.attributes.map((attribute) => (
          <Rows key={attribute.name} attribute={attribute} thing={thing} />
        ))}
      </table>
    </div>
  </Card>
);
