import { readFileSync } from 'node:fs';
import { projectRoot } from './command.js';

export const STOCK_MODEL = readFileSync(`${projectRoot}/mappings/model.xml`, 'utf8');

/** RE2 cannot look ahead, and JavaScript backtracks for ever on a long serial number. */
export const withSlowPattern = (model = STOCK_MODEL) =>
  model.replace('<ignore-list name="serials">', String.raw`$&<pattern>(?!x)(\w+\.?)+@</pattern>`);

export const longSerial = (n = 1) => `CZ${n}${'a7'.repeat(22)}`.slice(0, 44);

export const SLOW_SERIAL = /SerialNumber "cz\d\w+" cannot be checked against the ignore list "serials" \(line \d+ of /;
