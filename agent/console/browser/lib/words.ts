import type { Value } from '../../../identity/types.js';

export { plural } from '../../../support/text.js';

export const count = (number: number): string => number.toLocaleString('en');

/** For a figure that may be a lower bound, since a long backlog is counted only up to a limit. */
export const countFrom = (number: number, isLowerBound = false): string => count(number) + (isLowerBound ? '+' : '');

export function bytes(size: number): string {
  const unit = size < 1e3 ? 'B' : size < 1e6 ? 'kB' : size < 1e9 ? 'MB' : 'GB';
  const scaled = size / { B: 1, kB: 1e3, MB: 1e6, GB: 1e9 }[unit];
  return `${scaled.toLocaleString('en', { maximumFractionDigits: 1 })} ${unit}`;
}

export function duration(milliseconds: number): string {
  if (milliseconds < 1000) return `${milliseconds} ms`;
  return milliseconds < 90_000 ? `${(milliseconds / 1000).toFixed(1)} s` : `${Math.round(milliseconds / 60_000)} min`;
}

export function relativeTime(iso: string): string {
  const minutes = (Date.parse(iso) - Date.now()) / 60_000;
  const size = Math.abs(minutes);
  if (size < 1) return minutes > 0.25 ? 'in a moment' : 'just now';
  const span =
    size < 60
      ? `${Math.floor(size)} min`
      : size < 2880
        ? `${Math.floor(size / 60)} h`
        : `${Math.floor(size / 1440)} days`;
  return minutes < 0 ? `${span} ago` : `in ${span}`;
}

/** In the browser's zone. Sweden writes dates as ISO 8601 does. */
export const clockTime = (iso: string): string => new Date(iso).toLocaleString('sv');

/** Spells out the marks that reorder text, with which one host's name could pass for another's. */
export const legible = (text: string): string =>
  text.replace(/[\u202a-\u202e\u2066-\u2069]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);

export function valueText(value: Value | undefined): string {
  if (value === undefined || value === null) return '';
  if (Array.isArray(value)) return value.map(valueText).join(', ');
  return typeof value === 'object' ? JSON.stringify(value) : String(value);
}

/** `inProgress` and `suspected-duplicate` as a heading has them. */
export const titled = (name: string): string =>
  name
    .replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)
    .replaceAll('-', ' ')
    .replace(/^./, (letter) => letter.toUpperCase());

export const capitalised = (text: string): string => text.replace(/^./, (letter) => letter.toUpperCase());

/** A warning is worded to follow "warning:". One that starts with the name of a file or a field keeps its spelling. */
export const asSentence = (warning: string): string =>
  warning.replace(/^(?:a|an|and|it|its|no|nothing|rejected|that|the|there|this|unless) /, capitalised);
