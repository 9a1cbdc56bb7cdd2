import { ownValue } from '../../identity/claim.js';
import type { CiId } from '../../identity/types.js';
import type { Ledger } from '../common/target.js';
import type { RecordId, RecordRef } from './driver.js';

/** A relation of the bound record, by its name and its other end. */
export interface BoundRelation extends RecordRef {
  name: string;
  /** The other end is the first. */
  reverse?: true;
  /** A request to add or remove it may have been cut off. */
  unsure?: true;
}

export interface CmdbBinding extends RecordRef {
  /**
   * A stamp of the value that we last gave each field; null where a write may have been cut off.
   * Absent for a record that was found and not yet written to.
   */
  sent?: Record<string, string | null>;
  /**
   * What is ours to change in a field, where that is not just the value in `sent`: the stamps of values that we wrote or,
   * of a list whose other items are kept, the keys of the items that we added.
   */
  ours?: Record<string, string[]>;
  /** Why the CMDB did not take the value that we last gave a field. It is not sent again until ours changes. */
  declined?: Record<string, string>;
  /** The fields in which the record had our value already, and which we have not written since. */
  found?: string[];
  /** The record's `created`, if the product gives one. */
  created?: string;
  /** We made the record, and did not find it. */
  isMade?: true;
  /** The decision by which a person chose this record, and the binding that it replaced. */
  choice?: { decision: number; before?: CmdbBinding };
  links?: BoundRelation[];
  /** Other records of the same thing. What runs on this CI may be related to one of those. */
  copies?: RecordId[];
  /** The CIs that refer to this one may not be related to this record yet. */
  unannounced?: true;
}

export const relationKey = ({ name, type, id, reverse }: BoundRelation): string =>
  `${name} ${type} ${id}${reverse ? ' <' : ''}`;

const INSTANCE_NOTE = 'tenant';

/** The instance that the bindings belong to. Undefined until the first record is bound. */
export const boundInstance = (ledger: Pick<Ledger<unknown>, 'note'>) => ledger.note<string>(INSTANCE_NOTE);

/** Bindings in both directions, so that no record is ever bound to two CIs. */
export class Bindings {
  readonly #ledger: Ledger<CmdbBinding>;
  readonly #instance: string;
  readonly #ownerNote: (record: RecordRef) => string;

  constructor(ledger: Ledger<CmdbBinding>, instance: string, areIdsGlobal = false) {
    this.#ownerNote = ({ type, id }) => `owner/${areIdsGlobal ? '' : type}/${id}`;
    this.#ledger = ledger;
    this.#instance = instance;
  }

  of(id: CiId): CmdbBinding | undefined {
    return this.#ledger.binding(id);
  }

  ownerOf(record: RecordRef): CiId | undefined {
    return this.#ledger.note<CiId>(this.#ownerNote(record));
  }

  /** Makes this record the CI's, in place of any that it had. */
  assign(id: CiId, binding: CmdbBinding | undefined): void {
    if (boundInstance(this.#ledger) === undefined) this.#ledger.setNote(INSTANCE_NOTE, this.#instance);
    const former = this.of(id);
    if (former && this.ownerOf(former) === id) this.#ledger.setNote(this.#ownerNote(former), undefined);
    if (binding) this.#ledger.setNote(this.#ownerNote(binding), id);
    this.#ledger.setBinding(id, binding && { ...binding, unannounced: true });
  }

  swap(a: CiId, b: CiId): void {
    const [ofA, ofB] = [this.of(a), this.of(b)];
    this.assign(a, ofB);
    this.assign(b, ofA);
  }

  amend(id: CiId, changes: Partial<Omit<CmdbBinding, keyof RecordRef>>): void {
    const binding = this.of(id);
    if (binding) this.#ledger.setBinding(id, { ...binding, ...changes });
  }

  amendFields(id: CiId, memories: Iterable<FieldMemory>): void {
    const binding = this.of(id);
    const [sent, exceptions, declined] = [{ ...binding?.sent }, { ...binding?.ours }, { ...binding?.declined }];
    for (const { name, stamp, ours, declined: reason } of memories) {
      if (reason === undefined) delete declined[name];
      else declined[name] = reason;
      if (stamp === undefined) delete sent[name];
      else sent[name] = stamp;
      if (stamp === undefined || (ours.length === 1 && ours[0] === stamp)) delete exceptions[name];
      else exceptions[name] = ours;
    }
    const unlessEmpty = <T extends object>(entries: T) => (Object.keys(entries).length > 0 ? entries : undefined);
    this.amend(id, { sent, ours: unlessEmpty(exceptions), declined: unlessEmpty(declined) });
  }
}

/** A field's entries in `sent` and `ours`. Without a stamp it has none. */
export interface FieldMemory {
  name: string;
  stamp: string | null | undefined;
  ours: string[];
  declined?: string;
}

export function oursIn({ sent, ours }: CmdbBinding, name: string): string[] {
  const stamp = ownValue(sent, name);
  return ownValue(ours, name) ?? (typeof stamp === 'string' ? [stamp] : []);
}
