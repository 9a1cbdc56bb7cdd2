import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
import { xml } from '@codemirror/lang-xml';
import { bracketMatching, HighlightStyle, indentOnInput, syntaxHighlighting } from '@codemirror/language';
import { type Diagnostic, lintGutter, lintKeymap, setDiagnostics } from '@codemirror/lint';
import { searchKeymap } from '@codemirror/search';
import { Compartment, EditorState } from '@codemirror/state';
import { EditorView, highlightActiveLine, highlightActiveLineGutter, keymap, lineNumbers } from '@codemirror/view';
import { tags } from '@lezer/highlight';

export interface Problem {
  line?: number;
  message: string;
  severity: 'error' | 'warning';
}

const colours = HighlightStyle.define([
  { tag: tags.tagName, class: 'xml-tag' },
  { tag: tags.attributeName, class: 'xml-name' },
  { tag: tags.attributeValue, class: 'xml-value' },
  { tag: [tags.comment, tags.processingInstruction, tags.angleBracket], class: 'xml-aside' },
]);

/** Left to itself, Chromium would carry the colours of what is typed over into `style` attributes, against the policy. */
const typingOver = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    const { state } = view;
    if (inputType !== 'insertText' || !data || state.readOnly || state.selection.main.empty) return false;
    view.dispatch(state.replaceSelection(data), { userEvent: 'input.type', scrollIntoView: true });
    return true;
  },
});

interface EditorOptions {
  parent: HTMLElement;
  text: string;
  readOnly: boolean;
  onEdit(text: string): void;
}

/** All that the console needs of CodeMirror, which is loaded only with this module. */
export class XmlEditor {
  readonly #view: EditorView;
  readonly #history = new Compartment();

  constructor({ parent, text, readOnly, onEdit }: EditorOptions) {
    const extensions = [
      EditorView.cspNonce.of(document.querySelector<HTMLElement>('link[nonce]')?.nonce ?? ''),
      EditorView.contentAttributes.of({ 'aria-label': 'Mapping XML' }),
      EditorView.updateListener.of((update) => update.docChanged && onEdit(update.state.doc.toString())),

      EditorState.readOnly.of(readOnly),
      lintGutter(),
      lineNumbers(),
      highlightActiveLine(),
      highlightActiveLineGutter(),
      this.#history.of(history()),
      typingOver,
      indentOnInput(),
      bracketMatching(),
      xml(),
      syntaxHighlighting(colours),
      keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap, ...lintKeymap]),
    ];
    this.#view = new EditorView({ parent, doc: text, extensions });
  }

  /** As one edit, which can be undone. */
  replaceText(text: string): void {
    const { doc } = this.#view.state;
    if (text !== doc.toString()) this.#view.dispatch({ changes: { from: 0, to: doc.length, insert: text } });
  }

  forgetHistory(): void {
    for (const extension of [[], history()]) this.#view.dispatch({ effects: this.#history.reconfigure(extension) });
  }

  showProblems(problems: readonly Problem[]): void {
    const diagnostics = problems.map(({ line, message, severity }): Diagnostic => {
      const { to, text } = this.#line(line);
      return { from: to - text.trimStart().length, to, severity, message };
    });
    this.#view.dispatch(setDiagnostics(this.#view.state, diagnostics));
  }

  goTo(line: number | undefined): void {
    this.#view.dispatch({ selection: { anchor: this.#line(line).from }, scrollIntoView: true });
    this.#view.focus();
  }

  destroy(): void {
    this.#view.destroy();
  }

  #line(number = 1) {
    const { doc } = this.#view.state;
    return doc.line(Math.max(1, Math.min(doc.lines, number)));
  }
}
