import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useLoad } from '../../lib/query.js';
import { Icon } from '../../parts/icon.js';
import { Loaded } from '../../parts/states.js';
import type { Problem, XmlEditor } from './code-mirror.js';

interface EditorProps {
  /** A new object replaces what is typed. Undo does not go back across a change of `base`. */
  loaded: { text: string; base: string };
  readOnly: boolean;
  problems: readonly Problem[] | undefined;
  /** What could not be checked, in words. */
  gaps: readonly string[];
  onEdit(text: string): void;
}

function Mounted({ Editor, loaded, readOnly, problems, gaps, onEdit }: EditorProps & { Editor: typeof XmlEditor }) {
  const host = useRef<HTMLDivElement>(null);
  const latestOnEdit = useRef(onEdit);
  latestOnEdit.current = onEdit;
  const [editor, setEditor] = useState<XmlEditor>();
  // Later texts are edits of the same editor.
  useLayoutEffect(() => {
    if (!host.current) return;
    const made = new Editor({
      parent: host.current,
      text: loaded.text,
      readOnly,
      onEdit: (text) => latestOnEdit.current(text),
    });
    setEditor(made);
    return () => made.destroy();
  }, []);
  useLayoutEffect(() => editor?.replaceText(loaded.text), [editor, loaded]);
  // An undone merge would otherwise be saved over the other's change, as if it had been made on top of it.
  useLayoutEffect(() => editor?.forgetHistory(), [editor, loaded.base]);
  useEffect(() => editor?.showProblems(problems ?? []), [editor, problems]);
  return (
    <>
      <div class="editor" ref={host} />
      <div class="problems" role="status" aria-label="Problems">
        {problems?.map(({ line, message, severity }) => (
          <button
            key={`${line} ${message}`}
            type="button"
            class={severity === 'error' ? 'bad' : 'warn'}
            onClick={() => editor?.goTo(line)}
          >
            <Icon name="alert" />
            {line !== undefined && <strong>Line {line}</strong>}
            {message}
          </button>
        ))}
        {gaps.map((gap) => (
          <span key={gap} class="muted">
            <Icon name="info" />
            {gap}
          </span>
        ))}
        {problems?.length === 0 && gaps.length === 0 && (
          <span class="good">
            <Icon name="check" />
            No problems
          </span>
        )}
      </div>
    </>
  );
}

export const Editor = (props: EditorProps) => (
  <Loaded query={useLoad('editor', () => import('./code-mirror.js'))}>
    {({ XmlEditor }) => <Mounted Editor={XmlEditor} {...props} />}
  </Loaded>
);
