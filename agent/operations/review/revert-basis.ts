import type { Staging } from '../../../staging/staging.js';
import type { State } from '../../state/state.js';
import { digest } from '../../support/digest.js';
import { requireAsTried } from '../common/based-on.js';
import { runsVersion } from './versions.js';

/** What the outcome of a revert, or of its withdrawal, rests on. */
export interface RevertBasis {
  source: string;
  runs: string;
  /** Empty if there is none. A replay since the run makes the revert end with another. */
  lastReplay: string;
  mapping: string;
}

export async function revertBasis(staging: Staging, state: State, source: string, mapping = ''): Promise<RevertBasis> {
  let lastReplay = '';
  for await (const [id, rework] of state.reworks.entries())
    if (rework.kind === 'replay' && rework.source === source) lastReplay = id;
  return { source, runs: await runsVersion(staging, state, source), lastReplay, mapping: digest(mapping) };
}

/** The mapping counts only if the dry run has read rows with it. */
export const versionOfBasis = ({ runs, lastReplay, mapping }: RevertBasis, hasMapped: boolean): string =>
  [runs, lastReplay, ...(hasMapped ? [mapping] : [])].join(' ');

export function requireSameBasis(basedOn: string | undefined, { source, ...now }: RevertBasis): void {
  const [runs, lastReplay, mapping] = basedOn?.split(' ') ?? [];
  requireAsTried(runs, now.runs, `Another run of ${source} has come`);
  requireAsTried(mapping, now.mapping, `The mapping of ${source} has changed`);
  requireAsTried(lastReplay, now.lastReplay, `${source} has been replayed`);
}
