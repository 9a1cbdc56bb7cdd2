import type { HttpError } from '../../http/errors.js';
import type { Model } from '../../identity/model.js';
import type { Ci, CiId } from '../../identity/types.js';
import type { Ledger } from '../common/target.js';
import type { Bindings, CmdbBinding } from './bindings.js';
import type { Catalogue } from './catalogue.js';
import type { CmdbDriver, Dialect } from './driver.js';
import type { ClassMapping, CmdbMapping } from './mapping.js';
import type { CmdbSettings } from './settings.js';

/** What the steps of one delivery or plan share. */
export interface Context extends Pick<Dialect, 'product' | 'labelField' | 'ids'> {
  /** The target's name. */
  name: string;
  settings: CmdbSettings;
  signal: AbortSignal;
  onAnswer?(): void;
  model: Model;
  mapping: CmdbMapping;
  driver: CmdbDriver;
  ledger: Ledger<CmdbBinding>;
  bindings: Bindings;
  catalogue: Catalogue;
  /** Of the batch in hand: whether any write has worked, and the CIs whose write got only HTTP 500. */
  health: { hasWritten: boolean; choked: Map<CiId, HttpError> };
}

/** A CI keeps the type of its record, as long as its class is written as that type at all. */
export const mappingOf = ({ mapping, bindings }: Context, ci: Ci): ClassMapping | undefined =>
  mapping.classOf(ci, bindings.of(ci.id)?.type);
