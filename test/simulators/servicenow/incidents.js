import { Refusal } from './store.js';

const LABELS = {
  caller_id: 'Caller',
  short_description: 'Short description',
  close_code: 'Resolution code',
  close_notes: 'Close notes',
};

/** The rules that run when an incident is saved. */
export class Incidents {
  /** The work notes of each incident, by sys_id. The column itself always reads as empty. */
  notes = new Map();

  #store;
  #nextNumber = 10_001;

  constructor(store) {
    this.#store = store;
  }

  /** Throws if a client may not make this change to `row`, which is absent for a new incident. */
  check(row, values) {
    const { incidentRequires, closeCodes, mayClose } = this.#store.options;
    if (['7', '8'].includes(row?.state) || (values.state === '7' && !mayClose))
      throw new Refusal(403, 'Operation Failed', 'ACL Exception Update Failed due to security constraints');
    const after = { ...row, ...values };
    if (!closeCodes.includes(after.close_code)) after.close_code = '';
    const toResolve = ['6', '7'].includes(after.state) ? ['close_code', 'close_notes'] : [];
    const missing = [...(row ? [] : incidentRequires), ...toResolve].filter((name) => !after[name]);
    if (missing.length === 0) return;
    const names = missing.map((name) => LABELS[name] ?? name).join(', ');
    throw new Refusal(403, 'Operation Failed', `Data Policy Exception: The following fields are mandatory: ${names}`);
  }

  save(row, { work_notes: note, ...values }) {
    const { impact, urgency } = { ...row, ...values };
    values.priority = String(Number(impact || 3) + Number(urgency || 3) - 1);
    if (!row) values.number ??= `INC${String(this.#nextNumber++).padStart(7, '0')}`;
    const saved = row ?? this.#store.insert('incident', values);
    if (note) this.notes.set(saved.sys_id, [...(this.notes.get(saved.sys_id) ?? []), note]);
    if (row)
      this.#store.update(row, { ...values, ...(note && { sys_mod_count: String(Number(row.sys_mod_count) + 1) }) });
    return saved;
  }
}
