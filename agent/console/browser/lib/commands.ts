import { href } from './route.js';
import { titled } from './words.js';

/** The screen that does what a command does. */
interface Screen {
  address: string;
  /** What the screen is called, to follow "see" or "in". */
  name: string;
  /** What to do there, to stand in for "run …". */
  act?: string;
  /** What the agent goes on to say of the command, and what to say in its place. */
  sequel?: [said: string, instead: string];
}

const item = (id: string, act?: string) => ({ address: href(['review'], { item: id }), name: 'its review item', act });
const run = (id: string, act: string) => ({ address: href(['runs', id]), name: "the run's page", act });
const runsOf = (source: string, act?: string) => ({
  address: href(['runs'], { source }),
  name: `the runs of ${source}`,
  act,
});

const tabOf = (target: string, tab: string) => ({
  address: href(['targets', target, tab]),
  name: `the ${titled(tab)} tab of ${target}`,
});

const SCREENS: [command: RegExp, screen: (...words: string[]) => Screen][] = [
  [/^review show (\w+)$/, (id) => item(id)],
  [/^review (approve|dismiss) (\w+)$/, (verdict, id) => item(id, `${verdict} its review item`)],
  [/^review list$/, () => ({ address: href(['review']), name: 'the review queue' })],
  [/^review list --only notices$/, () => ({ address: href(['review', 'notices']), name: 'the notices' })],
  [/^review list --kind ([a-z-]+)$/, (kind) => ({ address: href(['review'], { kind }), name: `the ${kind} items` })],
  [/^decision list$/, () => ({ address: href(['review', 'decisions']), name: 'the decisions' })],
  [/^(replay|push) ([\w.-]+)$/, (verb, source) => runsOf(source, `${verb} ${source}`)],
  [/^replay ([\w.-]+) --dry-run$/, (source) => runsOf(source, `start a dry replay of ${source}`)],
  [/^source (pause|resume) ([\w.-]+)$/, (verb, source) => runsOf(source, `${verb} ${source}`)],
  [/^staging list$/, () => ({ address: href(['runs']), name: 'the runs' })],
  [/^staging discard (\d+)$/, (id) => run(id, `discard run ${id}`)],
  [/^revert (\d+)$/, (id) => run(id, `revert run ${id}`)],
  [/^plan (\w[\w.-]*)$/, (target) => ({ ...tabOf(target, 'plan'), sequel: [', then add --apply', ', then apply it'] })],
  [
    /^bind (ci-\d+) ([\w.-]+) RECORD$/,
    (ci, target) => ({ ...tabOf(target, 'waiting'), sequel: [`, or "bind ${ci} ${target} new"`, ''] }),
  ],
  [
    /^changes --ci (\S+)$/,
    (ref) => ({ address: href(['cis', ref], { tab: 'history' }), name: `the history of ${ref}` }),
  ],
  [/^status$/, () => ({ address: href([]), name: 'the overview' })],
  [/^channel try FILE --channel ([\w.-]+)$/, (name) => channel(name)],
];

const channel = (name: string): Screen => ({
  address: href(['channels'], { channel: name }),
  name: `the channel ${name}`,
  act: `try the channel ${name}`,
});

/** The agent leads up to a command with one of these words. A value that it quotes has none before it, and stays text. */
const QUOTED_COMMAND = /\b(see|in|with|by|run|use|should be,) "([^"\n]{1,200})"/gi;

export type Phrase = string | { words: string; address: string };

function screenOf(command: string): Screen | undefined {
  for (const [pattern, screen] of SCREENS) {
    const match = pattern.exec(command);
    if (match) return screen(...match.slice(1));
  }
  return undefined;
}

function reworded(lead: string, { address, name, act = `open ${name}` }: Screen): Phrase[] {
  if (/^(see|in)$/i.test(lead)) return [`${lead} `, { words: name, address }];
  if (/^(with|by)$/i.test(lead)) return ['on ', { words: name, address }];
  if (lead.endsWith(',')) return [`${lead} `, { words: act, address }];
  return [{ words: /^[A-Z]/.test(lead) ? act.replace(/^./, (first) => first.toUpperCase()) : act, address }];
}

/** A message of the agent, with a link in place of each command that has a screen. */
export function phrasesOf(message: string): Phrase[] {
  const phrases: Phrase[] = [];
  let done = 0;
  for (const { 0: whole, 1: lead = '', 2: command = '', index } of message.matchAll(QUOTED_COMMAND)) {
    const screen = screenOf(command);
    if (!screen) continue;
    phrases.push(message.slice(done, index), ...reworded(lead, screen));
    done = index + whole.length;
    const [said = '', instead = ''] = screen.sequel ?? [];
    if (!message.startsWith(said, done)) continue;
    phrases.push(instead);
    done += said.length;
  }
  return [...phrases, message.slice(done)];
}
