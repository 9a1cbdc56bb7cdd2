import { CloseButton } from '../../parts/icon.js';
import { LIST_TITLES, type PairRow, problemOf, VALUE_TYPES } from './pair-rows.js';

interface PairsProps {
  rows: PairRow[];
  onChange(rows: PairRow[]): void;
}

interface PairListProps extends PairsProps {
  list: PairRow['list'];
  help: string;
  sides: Record<'key' | 'text', [label: string, example: string]>;
}

/** There is always one blank row to type in. */
function PairList({ list, help, sides, rows, onChange }: PairListProps) {
  const blank: PairRow = { list, key: '', text: '', type: 'text' };
  const replace = (row: PairRow, ...by: PairRow[]) =>
    onChange(row === blank ? [...rows, ...by] : rows.toSpliced(rows.indexOf(row), 1, ...by));
  const pair = (row: PairRow, position: number) => {
    const title = `${LIST_TITLES[list]} ${position + 1}`;
    const problem = problemOf(row, rows);
    const field = (side: keyof typeof sides) => (
      <input
        class="mono"
        spellcheck={false}
        aria-label={`${title}: ${sides[side][0]}`}
        placeholder={sides[side][position === 0 ? 1 : 0]}
        value={row[side]}
        onInput={(event) => replace(row, { ...row, [side]: event.currentTarget.value })}
      />
    );
    return (
      <div key={position} class={list}>
        {field('key')}
        {field('text')}
        {list === 'default' && (
          <select
            aria-label={`${title}: type`}
            value={row.type}
            onChange={(event) => replace(row, { ...row, type: event.currentTarget.value as PairRow['type'] })}
          >
            {Object.entries(VALUE_TYPES).map(([type, { title }]) => (
              <option key={type} value={type}>
                {title}
              </option>
            ))}
          </select>
        )}
        {row !== blank && <CloseButton label={`Remove ${title}`} onClick={() => replace(row)} />}
        {problem && <small class="bad toned">{problem}</small>}
        {!problem && row.key !== row.key.trim() && (
          <small class="warn toned">"{row.key}" matches only a field whose name has that space too.</small>
        )}
      </div>
    );
  };
  return (
    <fieldset class="pairs">
      <legend>
        {LIST_TITLES[list]} <small>{help}</small>
      </legend>
      {[...rows.filter((row) => row.list === list), blank].map(pair)}
    </fieldset>
  );
}

export const PairLists = (props: PairsProps) => (
  <>
    <PairList
      list="shift"
      help="moves a field of the message"
      sides={{ key: ['from', 'alert/host'], text: ['to', 'senseParams.host'] }}
      {...props}
    />
    <PairList
      list="default"
      help="fills a field that is missing"
      sides={{ key: ['field', 'senseParams.source'], text: ['value', 'zabbix'] }}
      {...props}
    />
  </>
);
