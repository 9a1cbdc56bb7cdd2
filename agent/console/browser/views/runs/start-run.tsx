import { change } from '../../lib/api.js';
import type { SourceStatus } from '../../lib/status.js';
import { Action, Checkbox, type Entries, Field } from '../../parts/controls.js';
import { FormDialog, openDialog } from '../../parts/dialog.js';
import type { Outcome } from '../../parts/report.js';
import { startTask } from '../../parts/tasks.js';

export const replay = (source: string, basedOn?: string): void =>
  startTask(`Replay of ${source}`, (options) => change('replay', { source, basedOn }, options));

/** A dry run ends with the offer to do the same for real, which the daemon refuses if the mapping has changed. */
const dryReplay = (source: string): void =>
  startTask(
    `Dry replay of ${source}`,
    (options) => change('replay', { source, dryRun: true, withVersion: true }, options),
    ({ version }) => (
      <Action look="primary" onAct={() => replay(source, version)}>
        Replay for real
      </Action>
    ),
  );

/** After a dry run, the daemon refuses any other files or mapping than those of its report. */
const push = (source: string, files: File[], { digest, version }: Partial<Outcome> = {}): void =>
  startTask(`Push of ${source}`, (options) =>
    change('push', { source, tried: digest, basedOn: version }, { ...options, files }),
  );

function dryPush(source: string, files: File[]): void {
  const withDigest = files.length > 0;
  startTask(
    `Dry run of ${source}`,
    (options) => change('push', { source, dryRun: true, withDigest, withVersion: true }, { ...options, files }),
    (outcome) => (
      <>
        {!withDigest && <small class="caveat">A real push reads {source} anew, and may find newer data.</small>}
        <Action look="primary" onAct={() => push(source, files, outcome)}>
          Push for real
        </Action>
      </>
    ),
  );
}

export function askToPush({ name, type, details }: SourceStatus): void {
  const start = (entries: Entries) => (entries.has('dryRun') ? dryPush : push)(name, entries.files('files'));
  const takesFiles = type === 'file' || type === 'http';
  openDialog(
    <FormDialog title={`Push ${name}`} submit="Start" onSubmit={start}>
      <p>One run, from the source through to the targets.</p>
      {takesFiles && (
        <Field
          name="files"
          kind="files"
          label="Files"
          required={!details.watch}
          help={details.watch ? 'With none, it takes what lies in its watched folder.' : undefined}
        />
      )}
      <Checkbox name="dryRun" label="Dry run: show what would change, and store nothing" />
    </FormDialog>,
  );
}

export const askToReplay = (source: string): void =>
  openDialog(
    <FormDialog
      title={`Replay ${source}`}
      submit="Start"
      onSubmit={(entries) => (entries.has('dryRun') ? dryReplay : replay)(source)}
    >
      <p>Maps the staged runs of {source} again, from its last snapshot on, with today's mapping.</p>
      <Checkbox name="dryRun" label="Dry run: show what would change, and store nothing" initial />
    </FormDialog>,
  );
