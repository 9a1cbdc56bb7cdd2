import { onSessionEnd } from './session-end.js';
import { Store, useStore } from './store.js';

const kinds: { unsavedNames(): string[] }[] = [];

/** The names of all things that have unsaved edits. */
export const unsavedNames = (): string[] => kinds.flatMap((drafts) => drafts.unsavedNames());

addEventListener('beforeunload', (event) => unsavedNames().length > 0 && event.preventDefault());

/** Edits of one kind of thing, by name. They outlast their view but not the session, and the page asks before it is left with any. */
export class Drafts<Draft> {
  readonly #all = new Store<ReadonlyMap<string, Draft>>(new Map());
  readonly #isEdited: (draft: Draft) => boolean;

  constructor(isEdited: (draft: Draft) => boolean) {
    this.#isEdited = isEdited;
    kinds.push(this);
    onSessionEnd(() => this.#all.set(new Map()));
  }

  get(name: string): Draft | undefined {
    return this.#all.value.get(name);
  }

  /** The draft, if it differs from what it began from. */
  unsaved(name: string): Draft | undefined {
    const draft = this.get(name);
    return draft && this.#isEdited(draft) ? draft : undefined;
  }

  unsavedNames(): string[] {
    return [...this.#all.value.keys()].filter((name) => this.unsaved(name));
  }

  set(name: string, draft: Draft | undefined): void {
    const all = new Map(this.#all.value);
    if (draft) all.set(name, draft);
    else all.delete(name);
    this.#all.set(all);
  }

  /** A hook: the component is drawn anew whenever a draft changes. */
  useChanges(): void {
    useStore(this.#all);
  }
}
