import { useState } from 'preact/hooks';
import { useQuery } from '../../lib/query.js';
import { filterBy, useRoute } from '../../lib/route.js';
import { useStatus } from '../../lib/status.js';
import { legible } from '../../lib/words.js';
import { asChoices, Filter } from '../../parts/controls.js';
import { CloseButton } from '../../parts/icon.js';

const LISTS = { source: 'Source', notIn: 'Not in', attribute: 'Attribute', filter: 'Value' };

type ListName = keyof typeof LISTS;

/** A condition may hold a comma, but no field takes a line break. */
const SEPARATOR = '\n';

export const asParameter = (values: readonly string[]): string => values.join(SEPARATOR);

/** The filters in the URL, as the operations take them. */
export function useFilters() {
  const { query } = useRoute();
  const list = (name: ListName) => query[name]?.split(SEPARATOR).filter(Boolean) ?? [];
  const scope = { class: query.class, source: list('source'), attribute: list('attribute'), filter: list('filter') };
  return { scope, notIn: list('notIn'), list };
}

const CONDITION = /^[^=!]+!?=/;

/** What is no condition stays in the field, to be put right. */
function ValueFilter({ onAdd }: { onAdd(event: { currentTarget: HTMLInputElement }): void }) {
  const [isWrong, setWrong] = useState(false);
  return (
    <>
      <input
        aria-label="Value"
        aria-invalid={isWrong}
        placeholder="Value, as in SubType=laptop or Owner!=Ann"
        onInput={() => setWrong(false)}
        onChange={(event) => {
          const text = event.currentTarget.value.trim();
          if (text === '' || CONDITION.test(text)) onAdd(event);
          else setWrong(true);
        }}
      />
      {isWrong && (
        <small class="bad toned caption" role="alert">
          Write it as Owner=Ann, Owner!=Ann, or Owner= for no value.
        </small>
      )}
    </>
  );
}

export function Filters({ hasNotIn }: { hasNotIn: boolean }) {
  const { list } = useFilters();
  const choices = useQuery('report-choices', {}).data;
  const sources = useStatus().data?.sources.map(({ name }) => name) ?? [];
  const names = (Object.keys(LISTS) as ListName[]).filter((name) => hasNotIn || name !== 'notIn');
  const set = (name: ListName, values: string[]) => filterBy({ [name]: asParameter([...new Set(values)]) });
  const adding =
    (name: ListName) =>
    ({ currentTarget: field }: { currentTarget: HTMLInputElement | HTMLSelectElement }) => {
      const value = field.value.trim();
      field.value = '';
      if (value) set(name, [...list(name), value]);
    };
  const sourcePicker = (name: ListName) => (
    <select aria-label={LISTS[name]} onChange={adding(name)}>
      <option value="">{LISTS[name]}…</option>
      {sources.map((source) => (
        <option key={source}>{source}</option>
      ))}
    </select>
  );
  const chosen = names.flatMap((name) => list(name).map((value) => ({ name, value })));
  return (
    <>
      <div class="toolbar">
        <Filter name="class" label="Class" choices={[['', 'All classes'], ...asChoices(choices?.classes ?? [])]} />
        {sourcePicker('source')}
        {hasNotIn && sourcePicker('notIn')}
        <input aria-label="Attribute" placeholder="Attribute" list="attributes" onChange={adding('attribute')} />
        <datalist id="attributes">
          {choices?.attributes.map((name) => (
            <option key={name} value={name} />
          ))}
        </datalist>
        <ValueFilter onAdd={adding('filter')} />
      </div>
      {chosen.length > 0 && (
        <ul class="chosen" aria-label="Filters">
          {chosen.map(({ name, value }) => (
            <li key={`${name} ${value}`}>
              <span class="muted">{LISTS[name]}</span> <bdi>{legible(value)}</bdi>
              <CloseButton
                label={`Remove ${value}`}
                onClick={() =>
                  set(
                    name,
                    list(name).filter((other) => other !== value),
                  )
                }
              />
            </li>
          ))}
        </ul>
      )}
    </>
  );
}
