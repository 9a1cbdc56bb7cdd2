import { useEffect, useRef, useState } from 'preact/hooks';
import { type Answer, call, change } from '../../lib/api.js';
import { useLoad, useQuery, useSettled } from '../../lib/query.js';
import { here, href, oneOf, useRoute } from '../../lib/route.js';
import { Action, Checkbox, type Entries, useMay } from '../../parts/controls.js';
import { FormDialog, openDialog } from '../../parts/dialog.js';
import { Card, Tabs, View } from '../../parts/layout.js';
import { ErrorNotice, Loaded, Notice } from '../../parts/states.js';
import { startTask } from '../../parts/tasks.js';
import { Badge, Chips } from '../../parts/text.js';
import { replay } from '../runs/start-run.js';
import { asEdited, type Draft, freshDraft, isEdited, keepDraft, unsavedDraft } from './drafts.js';
import { Editor } from './editor.js';
import { Preview } from './preview.js';
import { Versions } from './versions.js';

export type MappingFile = Answer<'mapping-read'>;

const TABS = { preview: 'Preview', staged: 'Staged data', versions: 'Versions' };
const TAB_NAMES = Object.keys(TABS) as (keyof typeof TABS)[];
const LIST: [string, string] = ['Mappings', href(['mappings'])];

function askToSave({ name, sources }: MappingFile, { text, base }: Draft, onSaved: (saved: Draft) => void): void {
  const save = async (entries: Entries) => {
    const { digest } = await change('mapping-save', { name, text, base: base.digest });
    onSaved(freshDraft({ text, digest }));
    if (entries.has('replay')) for (const source of sources) replay(source, false);
    return `${name} is saved.`;
  };
  openDialog(
    <FormDialog title={`Save ${name}`} submit="Save" onSubmit={save}>
      <p>It applies from the next run on. The version before it is kept, so you can go back.</p>
      {sources.length > 0 && (
        <Checkbox name="replay" label={`Replay ${sources.join(' and ')} now, so that the CIs follow at once`} />
      )}
    </FormDialog>,
  );
}

function Workbench({ file }: { file: MappingFile }) {
  const { name, sources } = file;
  const canChange = useMay('admin');
  const tab = oneOf(TAB_NAMES, useRoute().query.tab) ?? 'preview';
  const [draft, setDraft] = useState(() => unsavedDraft(name) ?? freshDraft(file));
  const [loaded, setLoaded] = useState({ text: draft.text });
  const edit = (next: Draft) => {
    keepDraft(name, next);
    setDraft(next);
  };
  const load = (next: Draft) => {
    edit(next);
    setLoaded({ text: next.text });
  };

  const text = useSettled(draft.text);
  const check = useLoad(text, async (signal) => ({
    text,
    problems: canChange ? (await call('draft-check', { name, text }, { signal })).problems : undefined,
  }));
  const problems = check.data?.problems;
  const isReady = isEdited(draft) && check.data?.text === draft.text && problems?.length === 0;
  // Until the file is read again after a save, it seems to be someone else's version.
  const read = useRef({ latest: file, beforeSave: undefined as MappingFile | undefined });
  read.current.latest = file;
  const hasMoved = file !== read.current.beforeSave && file.digest !== draft.base.digest;
  const isOvertaken = hasMoved && isEdited(draft) && asEdited(file.text) !== draft.text;
  useEffect(() => void (hasMoved && !isOvertaken && load(freshDraft(file))), [hasMoved, isOvertaken, file]);

  const save = () =>
    askToSave(file, draft, (saved) => {
      read.current.beforeSave = read.current.latest;
      edit(saved);
    });
  const dryRun = () =>
    startTask(
      `What saving ${name} would change`,
      (options) => call('draft-impact', { name, text: draft.text }, options),
      <Action look="primary" onAct={save}>
        Save…
      </Action>,
    );
  return (
    <View
      title={name}
      within={LIST}
      fills
      about={
        <>
          {sources.length > 0 ? (
            <>
              Read by <Chips words={sources} />
            </>
          ) : (
            'No source reads with it'
          )}
          {isEdited(draft) && <Badge word="unsaved" tone="warn" />}
        </>
      }
      actions={
        <>
          <Action disabled={!isEdited(draft)} onAct={() => load(freshDraft(file))}>
            Discard edits
          </Action>
          <Action disabled={!isReady || sources.length === 0} onAct={dryRun}>
            What would change?
          </Action>
          <Action look="primary" disabled={!isReady} onAct={save}>
            Save…
          </Action>
        </>
      }
    >
      <ErrorNotice error={check.error} />
      {isOvertaken && (
        <Notice tone="warn">
          Someone has changed this file since you opened it, so your text cannot be saved over it. Copy what you need
          first; Undo also brings it back.{' '}
          <button type="button" class="small" onClick={() => load(freshDraft(file))}>
            Load their version
          </button>
        </Notice>
      )}
      <div class="panes workbench">
        <Card>
          <Editor
            loaded={loaded}
            readOnly={!canChange}
            problems={problems}
            onEdit={(text) => edit({ ...draft, text })}
          />
        </Card>
        <Card>
          <Tabs
            label="Beside the editor"
            tabs={TAB_NAMES.map((name) => ({
              title: TABS[name],
              address: here({ tab: name, page: undefined }),
              isCurrent: name === tab,
            }))}
          />
          {tab === 'versions' ? (
            <Versions file={file} onLoad={(text) => load({ ...freshDraft(file), text: asEdited(text) })} />
          ) : (
            <Preview
              file={file}
              showsStaged={tab === 'staged'}
              isBroken={Boolean(problems?.length)}
              edited={check.data?.text === asEdited(file.text) ? undefined : check.data?.text}
            />
          )}
        </Card>
      </div>
    </View>
  );
}

export function Mapping({ name }: { name: string }) {
  const query = useQuery('mapping-read', { name }, { live: true });
  if (query.data) return <Workbench file={query.data} />;
  return (
    <View title={name} within={LIST}>
      <Loaded query={query}>{() => undefined}</Loaded>
    </View>
  );
}
