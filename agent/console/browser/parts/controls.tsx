import type { ComponentChildren } from 'preact';
import { useId, useRef, useState } from 'preact/hooks';
import { type Role, suffices } from '../../../support/roles.js';
import { session } from '../lib/api.js';
import { filterBy, useRoute } from '../lib/route.js';
import { useStore } from '../lib/store.js';
import { dismissError, toastError } from './toasts.js';

export const useMay = (needed: Role): boolean => suffices(useStore(session)?.role ?? 'viewer', needed);

interface ActionProps {
  look?: 'primary' | 'danger' | 'small';
  /** For a button whose text is the same in every row. */
  label?: string;
  disabled?: boolean;
  /** By default `admin`. A decision needs `reviewer`. */
  needs?: Role;
  onAct(): unknown;
  children: ComponentChildren;
}

/** A button that changes something. */
export function Action({ look, label, disabled, needs = 'admin', onAct, children }: ActionProps) {
  const may = useMay(needs);
  const [isBusy, setBusy] = useState(false);
  const lastError = useRef<Error | undefined>(undefined);
  const act = async () => {
    if (isBusy) return;
    if (lastError.current) dismissError(lastError.current);
    setBusy(true);
    try {
      await onAct();
    } catch (error) {
      lastError.current = error as Error;
      toastError(lastError.current);
    }
    setBusy(false);
  };
  return (
    <button
      type="button"
      class={look}
      aria-label={label}
      aria-busy={isBusy}
      disabled={disabled || !may}
      title={may ? undefined : `That needs the role ${needs}`}
      onClick={act}
    >
      {children}
    </button>
  );
}

/** A small button in a row, which a screen reader calls by `verb` and `subject` together. */
export const RowAction = ({
  verb,
  subject,
  ...action
}: { verb: string; subject: string } & Pick<ActionProps, 'needs' | 'onAct'>) => (
  <Action look="small" label={`${verb} ${subject}`} {...action}>
    {verb}
  </Action>
);

export type Choice = readonly [value: string, title: string];

const optionsOf = (choices: readonly Choice[], chosen?: string) =>
  choices.map(([value, title]) => (
    <option key={value} value={value} selected={chosen === undefined ? undefined : value === chosen}>
      {title}
    </option>
  ));

export const asChoices = (values: readonly string[], title = (value: string) => value): Choice[] =>
  values.map((value) => [value, title(value)]);

interface FilterProps {
  /** The URL parameter that keeps the choice. */
  name: string;
  label: string;
  choices: readonly Choice[];
  otherwise?: string;
}

export function Filter({ name, label, choices, otherwise = '' }: FilterProps) {
  const chosen = useRoute().query[name] ?? otherwise;
  return (
    <select aria-label={label} onChange={(event) => filterBy({ [name]: event.currentTarget.value })}>
      {optionsOf(choices, chosen)}
    </select>
  );
}

interface FieldProps {
  name: string;
  label: string;
  help?: string;
  initial?: string;
  placeholder?: string;
  required?: boolean;
  kind?: 'text' | 'code' | 'password' | 'number' | 'lines' | 'files';
  choices?: readonly Choice[];
}

/** Its form reads it by `name`. */
export function Field({ name, label, help, initial, placeholder, required, kind = 'text', choices }: FieldProps) {
  const id = useId();
  const shared = { id, name, required, 'aria-describedby': help && `${id}-help` };
  const typed = { ...shared, placeholder, defaultValue: initial, autocomplete: 'off', spellcheck: false };
  const controls = {
    text: <input {...typed} />,
    code: <input {...typed} class="mono" />,
    password: <input {...typed} type="password" />,
    number: <input {...typed} type="number" />,
    lines: <textarea {...typed} rows={3} />,
    files: <input {...shared} type="file" multiple />,
  };
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {choices ? <select {...shared}>{optionsOf(choices)}</select> : controls[kind]}
      {help && <small id={`${id}-help`}>{help}</small>}
    </div>
  );
}

export const Checkbox = ({ name, label, initial }: { name: string; label: string; initial?: boolean }) => (
  <label class="checkbox">
    <input type="checkbox" name={name} defaultChecked={initial} />
    {label}
  </label>
);

/** What a form holds. */
export class Entries {
  readonly #form: FormData;

  constructor(form: HTMLFormElement) {
    this.#form = new FormData(form);
  }

  text(name: string): string {
    return String(this.#form.get(name) ?? '');
  }

  optional(name: string): string | undefined {
    return this.text(name).trim() || undefined;
  }

  /** Those of the named fields that are not blank. */
  given(...names: string[]): Record<string, string> {
    return Object.fromEntries(names.flatMap((name) => (this.optional(name) ? [[name, this.text(name).trim()]] : [])));
  }

  has(name: string): boolean {
    return this.#form.has(name);
  }

  files(name: string): File[] {
    return this.#form.getAll(name).filter((file): file is File => file instanceof File && file.name !== '');
  }
}
