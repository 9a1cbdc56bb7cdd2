import { createContext, Script } from 'node:vm';

const TIME_LIMIT = 250;
/** Matches that take longer than `SLOW_MATCH` may take `MAX_SLOW_TIME` together, in each `PERIOD`. */
const SLOW_MATCH = 10;
const MAX_SLOW_TIME = 2000;
const PERIOD = 60_000;

/** Makes the caller's kind of error from a sentence. */
export type Complaint = (cause: string) => Error;

let sandbox: { match?: () => unknown } | undefined;
const call = new Script('match()');

function cpuTime(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** Keeps one pattern from holding up the calling thread, whether with one text or with many. */
export class PatternTimer {
  readonly #source: string;
  readonly #complaint: Complaint;
  #periodEnd = 0;
  #slowTime = 0;
  #shortestSlowText = Infinity;

  constructor(source: string, complaint: Complaint) {
    this.#complaint = complaint;
    this.#source = source;
  }

  /** Throws if it takes too long. Once the pattern has used up its time, it does so for any text as long as a slow one. */
  run<T>({ length }: string, match: () => T): T {
    if (performance.now() > this.#periodEnd) {
      this.#periodEnd = performance.now() + PERIOD;
      this.#slowTime = 0;
      this.#shortestSlowText = Infinity;
    }
    while (this.#slowTime <= MAX_SLOW_TIME || length < this.#shortestSlowText) {
      const { outcome, time } = timed(match);
      if (time > SLOW_MATCH) {
        this.#slowTime += time;
        this.#shortestSlowText = Math.min(this.#shortestSlowText, length);
      }
      if (outcome) return outcome.result;
      // Otherwise the machine was busy or suspended, and the pattern gets another try.
      if (time > TIME_LIMIT / 10) break;
    }
    throw this.#complaint(`the pattern /${this.#source}/ takes too long on a text of ${length} characters.`);
  }
}

/** `time` is the processor's. There is no outcome if it was stopped. */
function timed<T>(match: () => T): { outcome?: { result: T }; time: number } {
  let began: { wall: number; cpu: number } | undefined;
  const elapsed = () => (began ? Math.min(performance.now() - began.wall, cpuTime() - began.cpu) : 0);
  sandbox ??= createContext({});
  sandbox.match = () => {
    began = { wall: performance.now(), cpu: cpuTime() };
    return { outcome: { result: match() }, time: elapsed() };
  };
  try {
    return call.runInContext(sandbox, { timeout: TIME_LIMIT });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    return { time: elapsed() };
  }
}
