import { useEffect, useState } from 'preact/hooks';
import { type Answer, call } from '../../lib/api.js';
import { mergeLines } from '../../lib/merge.js';
import { useLoad, useQuery, useSettled } from '../../lib/query.js';
import { here, href, oneOf, useRoute } from '../../lib/route.js';
import { Action, useMay } from '../../parts/controls.js';
import { Card, Tabs, View } from '../../parts/layout.js';
import { askToDiscard, askToMerge, Overtaken } from '../../parts/merge.js';
import { ErrorNotice, Loaded } from '../../parts/states.js';
import { startTask } from '../../parts/tasks.js';
import { Badge, Chips } from '../../parts/text.js';
import { toast } from '../../parts/toasts.js';
import type { Problem } from './code-mirror.js';
import { asEdited, changesOf, type Draft, drafts, freshDraft, isEdited, linesOf } from './drafts.js';
import { Editor } from './editor.js';
import { Preview } from './preview.js';
import { askToSave, SaveTried } from './save.js';
import { Versions } from './versions.js';

export type MappingFile = Answer<'mapping-read'>;

const TABS = { preview: 'Preview', staged: 'Staged data', versions: 'Versions' };
const TAB_NAMES = Object.keys(TABS) as (keyof typeof TABS)[];
const LIST: [string, string] = ['Mappings', href(['mappings'])];

const marksOf = ({ problems, findings }: Answer<'draft-check'>): Problem[] => [
  ...problems.map((problem): Problem => ({ ...problem, severity: 'error' })),
  ...findings.map(({ effect, ...rest }): Problem => ({ ...rest, severity: effect === 'doubt' ? 'warning' : 'error' })),
];

/** The draft of a file. While it has no change of its own, it follows what is saved. */
function useDraft(file: MappingFile) {
  const { name } = file;
  drafts.useChanges();
  const current = () => drafts.get(name) ?? freshDraft(file);
  const draft = current();
  const [loaded, setLoaded] = useState({ text: draft.text, base: draft.base.digest });
  const load = (next: Draft) => {
    drafts.set(name, next);
    setLoaded({ text: next.text, base: next.base.digest });
  };
  const hasOwnChange = (draft: Draft) => isEdited(draft) && draft.text !== asEdited(file.text);
  // Only when the file has been read anew: just after a save, what was read before is out of date.
  useEffect(() => {
    const kept = drafts.get(name);
    if (!kept || (kept.base.digest !== file.digest && !hasOwnChange(kept))) load(freshDraft(file));
  }, [file]);
  return {
    draft,
    loaded,
    load,
    edit: (text: string) => drafts.set(name, { ...current(), text }),
    isOvertaken: draft.base.digest !== file.digest && hasOwnChange(draft),
  };
}

function Workbench({ file }: { file: MappingFile }) {
  const { name, sources, versions, digest } = file;
  const canChange = useMay('admin');
  const tab = oneOf(TAB_NAMES, useRoute().query.tab) ?? 'preview';
  const { draft, loaded, load, edit, isOvertaken } = useDraft(file);

  const text = useSettled(draft.text);
  const check = useLoad(text, async (signal) => {
    const answer = canChange ? await call('draft-check', { name, text }, { signal }) : undefined;
    return { text, answer, marks: answer && marksOf(answer) };
  });
  const { problems, findings = [], untried = [], gaps = [] } = check.data?.answer ?? {};
  const unstaged = `Nothing of ${untried.join(' or ')} is staged, so the names of columns and files could not be checked.`;
  const isReady = isEdited(draft) && !isOvertaken && check.data?.text === draft.text && problems?.length === 0;
  const isBroken = Boolean(problems?.length) || findings.some(({ effect }) => effect === 'stops');
  const harms = findings.flatMap(({ effect, message }) => (effect === 'doubt' ? [] : message));

  const dryRun = () =>
    startTask(
      `What saving ${name} would change`,
      (options) => call('draft-impact', { name, text: draft.text }, options),
      <SaveTried file={file} draft={draft} harms={harms} />,
    );
  const merge = () => {
    const sides = { base: linesOf(draft.base.text), mine: linesOf(draft.text), theirs: linesOf(file.text) };
    const onMerged = (lines: string[]) => load({ ...freshDraft(file), text: lines.join('\n') });
    askToMerge({ subject: name, sides, regions: mergeLines(sides), isText: true, onMerged });
  };
  const discard = () =>
    askToDiscard({ title: 'Discard your edits?', submit: 'Discard', ...changesOf(draft) }, () =>
      load(freshDraft(file)),
    );
  const loadVersion = (text: string, version: number) => {
    const replace = () => {
      load({ ...freshDraft(file), text: asEdited(text) });
      toast(`Version ${version} is in the editor. Save it to go back to it.`);
    };
    const unsaved = drafts.unsaved(name);
    if (!unsaved) return replace();
    askToDiscard({ title: `Load version ${version}?`, submit: 'Discard and load', ...changesOf(unsaved) }, replace);
  };
  const author = versions.find((version) => version.digest === digest)?.by;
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
          <Action disabled={!isEdited(draft)} onAct={discard}>
            Discard edits
          </Action>
          <Action disabled={!isReady || isBroken || sources.length === 0} onAct={dryRun}>
            What would change?
          </Action>
          <Action look="primary" disabled={!isReady} onAct={() => askToSave({ file, draft, harms })}>
            Save…
          </Action>
        </>
      }
    >
      <ErrorNotice error={check.error} />
      {isOvertaken && (
        <Overtaken
          onMerge={merge}
        >{`This file has been changed ${author ? `by ${author}` : 'on disk'} since you opened it.`}</Overtaken>
      )}
      <div class="panes workbench">
        <Card>
          <Editor
            loaded={loaded}
            readOnly={!canChange}
            problems={check.data?.marks}
            gaps={untried.length > 0 ? [unstaged, ...gaps] : gaps}
            onEdit={edit}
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
            <Versions file={file} onLoad={loadVersion} />
          ) : (
            <Preview
              file={file}
              showsStaged={tab === 'staged'}
              isBroken={isBroken}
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
