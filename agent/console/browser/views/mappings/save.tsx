import { useState } from 'preact/hooks';
import { change, Failure } from '../../lib/api.js';
import { href } from '../../lib/route.js';
import { Action, Checkbox, type Entries } from '../../parts/controls.js';
import { closeDialog, FormDialog, openDialog } from '../../parts/dialog.js';
import { LineChanges } from '../../parts/merge.js';
import { Notice } from '../../parts/states.js';
import { toastWarnings } from '../../parts/toasts.js';
import { replay } from '../runs/start-run.js';
import { changesOf, type Draft, drafts, freshDraft } from './drafts.js';
import type { MappingFile } from './mapping.js';

interface SaveProps {
  file: MappingFile;
  draft: Draft;
  /** How the text would stop a source, or have all its records rejected. */
  harms: string[];
}

function SaveDialog({ file: { name, sources }, draft, harms: foreseen }: SaveProps) {
  const [harms, setHarms] = useState(foreseen);
  const { text, base } = draft;
  const save = async (entries: Entries) => {
    const input = { name, text, base: base.digest, force: entries.has('force') };
    const { digest, warnings } = await change('mapping-save', input).catch((error) => {
      if (!(error instanceof Failure)) throw error;
      if (error.code === 'CONFLICT') throw new Error(`${error.message} Cancel, then compare and merge in the editor.`);
      if (error.code !== 'WOULD_BREAK') throw error;
      // Saving reads further into a large run than the check while typing does.
      setHarms([error.message]);
      throw new Error('Nothing was saved. Mend the mapping, or confirm that you want it saved as it is.');
    });
    // The dialog may have been closed, and more typed, while the answer was on its way.
    drafts.set(name, { ...freshDraft({ text, digest }), text: drafts.get(name)?.text ?? text });
    toastWarnings(warnings);
    if (entries.has('replay')) for (const source of sources) replay(source);
    return `${name} is saved.`;
  };
  const isHarmful = harms.length > 0;
  return (
    <FormDialog title={`Save ${name}`} submit="Save" danger={isHarmful} wide onSubmit={save}>
      {isHarmful && <Notice tone="bad">{harms.join('\n')}</Notice>}
      <LineChanges title="What changes in the file" {...changesOf(draft)} />
      <p>It applies from the next run on. The version before it is kept, so you can go back.</p>
      {isHarmful && (
        <label class="checkbox">
          <input type="checkbox" name="force" required />
          Save it all the same: data like the latest run will not come in until the mapping or the data changes
        </label>
      )}
      {sources.length > 0 && !isHarmful && (
        <Checkbox name="replay" label={`Replay ${sources.join(' and ')} now, so that the CIs follow at once`} />
      )}
    </FormDialog>
  );
}

export const askToSave = (props: SaveProps): void => openDialog(<SaveDialog {...props} />);

/** Under a dry run's report, which may be read long after: it saves only what is still in the editor. */
export function SaveTried({ file, draft: tried, harms }: SaveProps) {
  const draft = drafts.unsaved(file.name);
  if (draft?.text !== tried.text) {
    return (
      <span class="outdated muted">
        {draft ? 'You have edited the text since this report.' : 'This edit has since been saved or discarded.'}{' '}
        <a href={href(['mappings', file.name])} onClick={closeDialog}>
          Go to the editor
        </a>
      </span>
    );
  }
  return (
    <Action look="primary" onAct={() => askToSave({ file, draft, harms })}>
      Save…
    </Action>
  );
}
