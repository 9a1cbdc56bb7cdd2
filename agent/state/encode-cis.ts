// Turns stored CIs into the JSON that a file gets. It needs no store, and so can be done on the other core.
import { attributesAlone } from '../identity/merge.js';
import type { Model } from '../identity/model.js';
import { type Ci, exportedCi } from '../identity/types.js';
import { type CiTexts, ciOfClaim, isWhole } from './cis.js';
import { CI_CODEC, CLAIM_CODEC } from './codecs.js';
import { publicCi, type StoredCi } from './records.js';

export interface EncodedCi extends Pick<Ci, 'id' | 'revision' | 'status' | 'changed'> {
  /** Its `exportedCi`. */
  json: string;
}

export const encodedCi = (ci: Ci): EncodedCi => ({
  id: ci.id,
  revision: ci.revision,
  status: ci.status,
  changed: ci.changed,
  json: JSON.stringify(exportedCi(ci)),
});

export function encodeCis({ model }: { model: Model }, { ids, entries, claims }: CiTexts): [EncodedCi[]] {
  const stored = (id: number, entryText: string | undefined, claimText: string | undefined): StoredCi => {
    const entry = entryText === undefined ? undefined : CI_CODEC.decode(entryText);
    if (isWhole(entry)) return entry;
    if (claimText === undefined) throw new Error(`The store is damaged: CI ${id} is missing.`);
    const claim = CLAIM_CODEC.decode(claimText);
    return ciOfClaim(id, claim, attributesAlone(model, claim), entry);
  };
  return [ids.map((id, at) => encodedCi(publicCi(stored(id, entries[at], claims[at]))))];
}
