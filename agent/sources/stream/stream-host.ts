import type { CompleteRun, Delta } from '../../../staging/types.js';

/** What a source of messages needs of its `SourceHost`: these parts of `Staging`, bound to that source. */
export interface StreamHost {
  /** Throws if the disk is too short for anything to be staged. */
  requireRoom(): void;
  /** One synced write. Only once it resolves may the messages be acknowledged. */
  stageDelta(delta: Delta): Promise<CompleteRun>;
  /** Throws unless a run of so many bytes can be written now. It stages nothing. */
  probeStaging(bytes: number): Promise<void>;
  /** The last one that was staged. */
  checkpoint(): string | undefined;
}
