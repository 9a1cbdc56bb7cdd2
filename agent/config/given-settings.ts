import type { z } from 'zod';
import type { Value } from '../identity/types.js';
import { digest } from '../support/digest.js';
import { UsageError } from '../support/errors.js';
import { isRow, type Row } from '../support/json.js';
import { Secret } from '../support/secrets.js';
import { describeIssue, type Path } from './describe-issue.js';
import { hasReference, substitute } from './substitute.js';

const URL_WITH_PASSWORD = /^(\w+:\/\/(?:\$\{[^}]*\}|(?!\$\{)[^:])*:)(.+)(@[^@]+)$/s;
/** Elsewhere, a reference would copy a file or a variable of the daemon's into names, CIs and answers. */
const CONNECTION_KEYS = ['url', 'brokers', 'sasl', 'tls', 'schemaRegistry'];

function mapTexts(value: Value, map: (text: string, path: Path) => string, path: Path = []): Value {
  if (typeof value === 'string') return map(value, path);
  if (Array.isArray(value)) return value.map((item, position) => mapTexts(item, map, [...path, position]));
  if (!isRow(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapTexts(item, map, [...path, key])]));
}

/** Reads settings that come with a call as if they stood in the configuration. Throws a `UsageError` with every problem. */
export function parseGiven<Schema extends z.ZodType>(schema: Schema, given: Row, folder: string): z.output<Schema> {
  const unresolved = new Map<string, string>();
  const filled = mapTexts(given, (text, path) => {
    const complain = (why: string) => unresolved.set(path.join('.'), why);
    if (CONNECTION_KEYS.includes(String(path[0])) || !hasReference(text)) return substitute(text, folder, complain);
    complain(`a reference can stand only in ${CONNECTION_KEYS.join(', ')}`);
    return text;
  });
  const parsed = schema.safeParse(filled, { reportInput: true });
  if (parsed.success && unresolved.size === 0) return parsed.data;
  const problems = (parsed.error?.issues ?? [])
    .flatMap((issue) => describeIssue(issue, schema))
    .map(({ path, message }) => [path.join('.'), message] as const)
    .filter(([place]) => !unresolved.has(place));
  const lines = [...unresolved, ...problems].map(([place, message]) => `${place}: ${message}`);
  throw new UsageError(lines.join('\n'), { code: 'INVALID_SETTINGS' });
}

/** `given`, with each password that it spells out replaced by a reference to the file that `keep` has put it in. */
export function withoutSecrets(given: Row, parsed: object, keep: (name: string, secret: string) => string): Row {
  return mapTexts(given, (text, path) => {
    const reference = (secret: string) => {
      if (hasReference(secret)) return secret;
      const unescaped = secret.replaceAll('$${', () => '${');
      return `\${file:${keep(path.join('.'), unescaped)}}`;
    };
    const setting = path.reduce<unknown>(
      (parent, key) => (parent as Record<string, unknown> | undefined)?.[key],
      parsed,
    );
    if (setting instanceof Secret) return reference(text);
    if (path[0] !== 'url') return text;
    return text.replace(URL_WITH_PASSWORD, (_, before, password, after) => before + reference(password) + after);
  }) as Row;
}

/** Differs once a password that the settings refer to has changed. */
export function connectionDigestOf(given: Row, folder: string): string {
  const filled = mapTexts(
    CONNECTION_KEYS.map((key) => given[key] ?? null),
    (text) => substitute(text, folder, () => {}),
  );
  return digest(JSON.stringify(filled));
}
