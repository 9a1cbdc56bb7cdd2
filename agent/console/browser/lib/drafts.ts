import { session } from './api.js';
import { Store, useStore } from './store.js';

/** Edits of one kind of thing, by name. They outlast their view, and the page asks before it is left with any. */
export class Drafts<Draft> {
  readonly #all = new Store<ReadonlyMap<string, Draft>>(new Map());
  readonly #isEdited: (draft: Draft) => boolean;

  constructor(isEdited: (draft: Draft) => boolean) {
    this.#isEdited = isEdited;
    addEventListener('beforeunload', (event) => [...this.#all.value.values()].some(isEdited) && event.preventDefault());
  }

  get(name: string): Draft | undefined {
    return this.#all.value.get(keyOf(name));
  }

  /** The draft, if it differs from what it began from. */
  unsaved(name: string): Draft | undefined {
    const draft = this.get(name);
    return draft && this.#isEdited(draft) ? draft : undefined;
  }

  set(name: string, draft: Draft | undefined): void {
    const all = new Map(this.#all.value);
    if (draft) all.set(keyOf(name), draft);
    else all.delete(keyOf(name));
    this.#all.set(all);
  }

  /** A hook: the component is drawn anew whenever a draft changes. */
  useChanges(): void {
    useStore(this.#all);
  }
}

/** Whoever declines to leave the page after a sign-out must not find another's drafts in it. */
const keyOf = (name: string): string => JSON.stringify([session.value?.person, name]);
