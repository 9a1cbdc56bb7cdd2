// The engine cannot be told to insert. So each new item is tried first, and committed only if it would be inserted.
import { normaliseText } from '../../identity/normalise.js';
import { groupBy } from '../../support/batches.js';
import type { Ire, Unit, Verdict } from './ire.js';

/** What the stock rules identify by. A site's own rules only cost more calls. */
const IDENTIFYING = ['name', 'serial_number', 'running_process_command'];

export const isInsert = ({ operation, isContested }: Verdict): boolean => operation === 'INSERT' && !isContested;

/** The values by which the engine would probably take two new items for one, each with its column. */
export function traitsOf({ item, relation }: Unit): Map<string, string> {
  const within = (relation?.parent ?? relation?.child)?.id ?? '';
  const traits = [item ?? [], item?.lookup ?? []]
    .flat()
    .flatMap(({ values }) =>
      IDENTIFYING.flatMap((column) =>
        values[column] ? [[`${within} ${column} ${normaliseText(values[column])}`, column] as const] : [],
      ),
    );
  return new Map(traits);
}

/** Dry runs of the units, in rounds in which no two look alike. Between two rounds, the caller may commit. */
export async function* dryRounds<U extends Unit>(ire: Ire, units: readonly U[]): AsyncGenerator<[U, Verdict][]> {
  const uses = new Map<string, number>();
  const roundOf = (unit: U): number => {
    const traits = [...traitsOf(unit).keys()];
    const round = Math.max(0, ...traits.map((trait) => uses.get(trait) ?? 0));
    for (const trait of traits) uses.set(trait, round + 1);
    return round;
  };
  const rounds = [...groupBy(units, roundOf).values()];
  for (const round of rounds) {
    const verdicts = await ire.send('dry run', round);
    const judged = round.map((unit, position): [U, Verdict] => [unit, verdicts[position] ?? {}]);
    const isUndecided = ([, { isContested }]: [U, Verdict]) => isContested && round.length > 1;
    rounds.push(...judged.filter(isUndecided).map(([unit]) => [unit]));
    yield judged.filter((pair) => !isUndecided(pair));
  }
}

/** Tells what became of each unit. If a committed one is no insert, another writer has come in between. */
export async function* insertOnly<U extends Unit>(
  ire: Ire,
  units: readonly U[],
): AsyncGenerator<[U, Verdict, isCommitted: boolean]> {
  for await (const round of dryRounds(ire, units)) {
    for (const [unit, verdict] of round) if (!isInsert(verdict)) yield [unit, verdict, false];
    const clear = round.filter(([, verdict]) => isInsert(verdict)).map(([unit]) => unit);
    const verdicts = await ire.send('commit', clear);
    for (const [position, unit] of clear.entries()) yield [unit, verdicts[position] ?? {}, true];
  }
}
