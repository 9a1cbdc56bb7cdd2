// What a person means by the last word of "bind".
import type { RecordChoice } from '../../identity/decision.js';
import { type Ci, type CiId, ciIdText } from '../../identity/types.js';
import { firstOfEach } from '../../support/batches.js';
import { UsageError } from '../../support/errors.js';
import { listOf } from '../../support/text.js';
import { bindExisting } from './bind.js';
import type { Shape } from './catalogue.js';
import { withdrawnRecordsOf } from './choices.js';
import { canProceed, prepareWrites } from './ci-write.js';
import { rehearseCreates } from './collisions.js';
import type { Context } from './context.js';
import { isSameRecord, type RecordRef, recordText } from './driver.js';
import { RecordIndex } from './record-index.js';
import { isForTarget } from './relations.js';
import { textOf } from './values.js';

const refusal = (message: string, hint?: string) => new UsageError(message, { code: 'CANNOT_DECIDE', hint });

/** Takes `12`, `device 12` or `new`. Throws a `UsageError` if that cannot be so. It leaves the ledger unfit to be kept. */
export async function readChoice(
  context: Context,
  ci: Ci,
  text: string,
): Promise<RecordChoice & { label?: string; owner?: CiId }> {
  const { mapping, driver, ledger, product, labelField, ids } = context;
  const types = mapping.typesOf(ci).map(({ type }) => type);
  if (types.length === 0) throw refusal(`A ${ci.class} is not written to ${product}.`);
  if (!isForTarget(context, ci))
    throw refusal(`${ciIdText(ci.id)} is out of scope, so it is not written to ${product}.`);
  if (text.trim().toLowerCase() === 'new') return { rejected: await recordsLike(context, ci) };

  const [, given, last = ''] = /^\s*(?:(\S+?)[\s/:]+)?(\w+)\s*$/.exec(text) ?? [];
  const id = ids.pattern.exec(last.toLowerCase())?.[1];
  const meant = types.filter((type) => type.toLowerCase() === (given ?? type).toLowerCase());
  if (id === undefined || meant.length === 0)
    throw refusal(
      `"${text}" names no record that a ${ci.class} can be.`,
      `Write it as "${types[0]} ${ids.example}", or "new".`,
    );
  const found = [];
  for (const type of meant) {
    const held = (await driver.read(type, [id], [labelField])).get(id);
    if (held?.replacedBy) throw refusal(`${product} has marked ${type} ${id} as a duplicate of ${held.replacedBy}.`);
    if (held) found.push({ record: { type, id }, label: textOf(held.properties[labelField]) });
  }
  const [choice, another] = found;
  if (!choice) throw refusal(`${product} has no ${meant.join(' or ')} ${id}.`);
  const named = found.map(({ record }) => recordText(record));
  if (another && !ids.areGlobal) throw refusal(`${product} has ${listOf(named)}.`, `Say which, as in "${named[0]}".`);
  const owner = ledger.chosenFor(choice.record) ?? ci.id;
  if (owner === ci.id) return { ...choice, owner: context.bindings.ownerOf(choice.record) };
  throw refusal(
    `${named[0]} is bound to ${ciIdText(owner)} by d-${ledger.choiceFor(owner)?.decision}.`,
    'Withdraw that decision, or join the two CIs.',
  );
}

/** Every record that the CI has, would get or would wait on. Others are still searched, such as its own after a restore. */
async function recordsLike(given: Context, ci: Ci): Promise<RecordRef[]> {
  const { bindings, ledger } = given;
  const own = bindings.of(ci.id);
  if (own?.isMade) throw refusal(`${ciIdText(ci.id)} has a new record already: ${recordText(own)}.`);
  const rejected: RecordRef[] = [];
  const choiceFor = (id: CiId) => (id === ci.id ? { decision: 0, rejected } : ledger.choiceFor(id));
  const context = { ...given, ledger: { ...ledger, choiceFor } };
  const options = { defers: () => false, refresh: (shape: Shape) => new RecordIndex(context, shape).refresh() };
  const earlier = ledger.choiceFor(ci.id);
  let found = [own ?? [], withdrawnRecordsOf(context, ci.id), earlier?.record ?? earlier?.rejected ?? []].flat();
  do {
    rejected.push(...found.map(({ type, id }) => ({ type, id })));
    bindings.assign(ci.id, undefined);
    const writes = (await prepareWrites(context, [ci])).filter(canProceed);
    await rehearseCreates(context, await bindExisting(context, writes, options));
    found = [bindings.of(ci.id) ?? [], writes[0]?.doubt ?? []]
      .flat()
      .filter((one) => !rejected.some((known) => isSameRecord(known, one)));
  } while (found.length > 0);
  return firstOfEach(rejected, recordText);
}
