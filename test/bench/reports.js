import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, createReadStream, openSync } from 'node:fs';
import { bin } from '../support/command.js';
import { anonymousMemory, median, processorTimeOfChildren, seconds, show, withTeardown } from './measure.js';
import { loadTwoSources, ONE_CONFLICT_IN, RECORDS } from './two-sources.js';

const ROUNDS = Number(process.env.ROUNDS ?? 3);

/** Each command, and how many lines it must print. */
const COMMANDS = [
  ['export', RECORDS],
  ['report coverage'],
  ['report coverage --csv', RECORDS + 1],
  ['report coverage --json', RECORDS],
  ['report conflicts --csv', 2 * Math.ceil(RECORDS / ONE_CONFLICT_IN) + 1],
  ['report completeness --csv'],
  ['report freshness --csv'],
];

/** Times a whole process that prints to a file. */
async function timeCommand(site, command) {
  const usedBefore = processorTimeOfChildren();
  const output = openSync(site.path('output'), 'w');
  const child = spawn(process.execPath, [bin, ...command.split(' ')], {
    cwd: site.folder,
    stdio: ['ignore', output, 'inherit'],
  });
  let [memory, lines] = [0, 0];
  const sampling = setInterval(() => {
    memory = Math.max(memory, anonymousMemory(child));
  }, 50);
  const time = await seconds(() => once(child, 'close'));
  clearInterval(sampling);
  closeSync(output);
  assert.equal(child.exitCode, 0, command);
  for await (const text of createReadStream(site.path('output'), 'latin1')) lines += text.split('\n').length - 1;
  return { time, used: processorTimeOfChildren() - usedBefore, memory, lines };
}

export async function measure(site) {
  const results = COMMANDS.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [at, [command, lines]] of COMMANDS.entries()) {
      const result = await timeCommand(site, command);
      assert.ok(lines === undefined ? result.lines > 1 : result.lines === lines, `${command}: ${result.lines} lines`);
      results[at].push(result);
    }
  }
  const compared = (at, figure) => {
    const [own, ofExport] = [results[at], results[0]].map((rounds) => median(rounds.map((result) => result[figure])));
    return `${show(own, 1)} s, ${show(own / ofExport, 2)} times export`;
  };
  console.log(`  ${show(RECORDS)} CIs, each known to two sources (medians of ${ROUNDS}):`);
  for (const [at, [command]] of COMMANDS.entries()) {
    const memory = Math.max(...results[at].map((result) => result.memory));
    console.log(`    ${command}: ${compared(at, 'time')}; processor ${compared(at, 'used')}; ${show(memory)} MB`);
  }
}

export const run = () => withTeardown(async (t) => measure(await loadTwoSources(t)));
