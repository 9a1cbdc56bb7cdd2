import type { AuditTrail } from '../../runtime/audit-trail.js';
import type { Actor, Details } from '../../state/audit-state.js';
import { messageOf } from '../../support/errors.js';
import { redact } from '../../support/secrets.js';
import { cut } from '../../support/text.js';

const MAX_TEXT = 300;
const MAX_LISTED = 100;
/** For all lists of an input together. A call is recorded before it is checked. */
const MAX_LISTED_TEXT = 10_000;

/** The trail keeps only these fields, so that a new one with a password in it cannot get there unasked. */
const OF_INPUT =
  `name source target record id ids all ref refs runs verdict attribute value why topic role expires where limit
  full force keepQueue through`.split(/\s+/);

type Fields = Record<string, unknown>;

const fieldsOf = (value: unknown): Fields => Object(value);

const brief = (value: unknown): string | number =>
  typeof value === 'number' ? value : cut(redact(typeof value === 'string' ? value : JSON.stringify(value)), MAX_TEXT);

function detailsOf(fields: Fields): Details {
  const details: Details = {};
  let room = MAX_LISTED_TEXT;
  for (const [name, value] of Object.entries(fields)) {
    if (!Array.isArray(value)) {
      if (value !== undefined && value !== false) details[name] = value === true ? value : brief(value);
    } else if (value.length > 0) {
      const listed = value
        .slice(0, MAX_LISTED)
        .map(brief)
        .filter((item) => {
          room -= `${item}`.length;
          return room >= 0;
        });
      details[name] = listed.length < value.length ? [...listed, `and ${value.length - listed.length} more`] : listed;
    }
  }
  return details;
}

/** What an input says of the thing that it changes. The path of a callback may hold a token. */
export function detailsOfInput(sent: unknown, { by, via }: Actor, files: readonly { name: string }[] = []): Details {
  const input = fieldsOf(sent);
  const callback = String(input.callback);
  return detailsOf({
    ...Object.fromEntries(OF_INPUT.map((name) => [name, input[name]])),
    status: fieldsOf(input.patch ?? input).status,
    callback: URL.canParse(callback) ? new URL(callback).origin : undefined,
    signedAs: via === 'command' && input.by !== by ? input.by : undefined,
    files: files.map(({ name }) => name),
  });
}

/** The ids of what an operation has made. */
function detailsOfResult(result: unknown): Details {
  const { id, run, changed, decision, decisions } = fieldsOf(result);
  const made = Array.isArray(decisions) ? decisions : decision ? [decision] : [];
  return detailsOf({ id, run, changed, decisions: made.map(({ id: own, summary }) => `${own} ${summary}`) });
}

export const errorOnRecord = (error: unknown): string => `${brief(messageOf(error))}`;

/** Does `act`, with an entry in the trail. */
export async function audited<T>(
  trail: AuditTrail,
  actor: Actor,
  { action, details }: { action: string; details: Details },
  act: () => Promise<T>,
): Promise<T> {
  const end = await trail.begin(actor, { action, details });
  try {
    const result = await act();
    await end({ outcome: 'done', details: detailsOfResult(result) });
    return result;
  } catch (error) {
    await end({ outcome: 'failed', error: errorOnRecord(error) });
    throw error;
  }
}
