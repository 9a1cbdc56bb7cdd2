// The engine cannot be told to insert. So each new item is tried first, and committed only if it would be inserted.
import { normaliseText } from '../../identity/normalise.js';
import { chunksOf, groupBy } from '../../support/batches.js';
import { type Ire, MAX_UNITS, mayRepeat, type Unit, type Verdict } from './ire.js';

/** What the stock rules identify by, for an item that stands alone and for one on a host. A site's own rules only cost more calls. */
const ALONE = [['name'], ['serial_number']];
const ON_A_HOST = [['running_process_command', 'running_process_key_parameters'], ['mac_address'], ['ip_address']];

export const isInsert = ({ operation, isContested }: Verdict): boolean => operation === 'INSERT' && !isContested;

/** The values by which the engine would probably take two new items for one, each with its first column. */
export function traitsOf({ item, relation }: Unit): Map<string, string> {
  const host = (relation?.parent ?? relation?.child)?.id;
  const traits = new Map<string, string>();
  for (const { values } of [item ?? [], item?.lookup ?? []].flat()) {
    for (const [column = '', ...others] of host ? ON_A_HOST : ALONE)
      if (values[column])
        traits.set(
          normaliseText(JSON.stringify([host, column, ...[column, ...others].map((name) => values[name])])),
          column,
        );
  }
  return traits;
}

/** Dry runs of the units, in rounds in which no two look alike. The caller may commit each round's inserts before the next. */
export async function* dryRounds<U extends Unit>(ire: Ire, units: readonly U[]): AsyncGenerator<[U, Verdict][]> {
  const uses = new Map<string, number>();
  const roundOf = (unit: U): number => {
    const traits = [...traitsOf(unit).keys()];
    const round = Math.max(0, ...traits.map((trait) => uses.get(trait) ?? 0));
    for (const trait of traits) uses.set(trait, round + 1);
    return round;
  };
  const rounds = [...groupBy(units, roundOf).values()].flatMap((round) => chunksOf(round, MAX_UNITS));
  for (let round = rounds.shift(); round; round = rounds.shift()) {
    const verdicts = await ire.send('dry run', round);
    const judged = round.map((unit, position): [U, Verdict] => [unit, verdicts[position] ?? {}]);
    const contested = judged.filter(([, { isContested }]) => isContested && judged.length > 1);
    // In the dry run, an item that matched has changed its record, which may have kept a later one from matching it.
    const isDisturbed = verdicts.some((verdict) => verdict.operation !== undefined && !isInsert(verdict));
    const doubtful = judged.filter(([, verdict]) => isDisturbed && isInsert(verdict));
    if (doubtful.length > 0) rounds.unshift(doubtful.map(([unit]) => unit));
    rounds.push(...contested.map(([unit]) => [unit]));
    yield judged.filter((pair) => !contested.includes(pair) && !doubtful.includes(pair));
  }
}

/**
 * Tells what became of each unit, before the next request can fail. If a committed one is no insert, another writer has
 * come in between. `unanswered` has the units of a commit for as long as that has given no verdicts.
 */
export async function* insertOnly<U extends Unit>(
  ire: Ire,
  units: readonly U[],
  unanswered = new Set<U>(),
): AsyncGenerator<[U, Verdict, isCommitted: boolean]> {
  for (let [open, calls] = [units, 1]; ; calls++) {
    const bystanders = new Map<U, Verdict>();
    for await (const round of dryRounds(ire, open)) {
      for (const [unit, verdict] of round) if (!isInsert(verdict)) yield [unit, verdict, false];
      const clear = round.filter(([, verdict]) => isInsert(verdict)).map(([unit]) => unit);
      if (clear.length === 0) continue;
      for (const unit of clear) unanswered.add(unit);
      const verdicts = await ire.call('commit', clear);
      unanswered.clear();
      for (const [position, unit] of clear.entries()) {
        const verdict = verdicts[position] ?? {};
        if (verdict.isBystander) bystanders.set(unit, verdict);
        else yield [unit, verdict, true];
      }
    }
    if (!(await mayRepeat([...bystanders.values()], calls))) {
      for (const [unit, verdict] of bystanders) yield [unit, verdict, true];
      return;
    }
    // Whoever held the lock was writing, so these need a new dry run.
    open = [...bystanders.keys()];
  }
}
