import { rmSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { pino } from 'pino';
import { callDaemon } from '../../dist/agent/api/client.js';
import { loadConfig } from '../../dist/agent/config/load-config.js';
import { openAgent } from '../../dist/agent/daemon/agent.js';
import { runOperation } from '../../dist/agent/operations/operations.js';
import { DataFolder } from '../../dist/agent/runtime/data-folder.js';
import { startApi } from '../simulators/rest.js';
import { startServiceNow, UNKIND } from '../simulators/servicenow.js';
import { startSmax } from '../simulators/smax.js';
import { CommandSite, eventually, projectRoot } from './command.js';
import { sources } from './crash-story.js';

const preload = new URL('crash-preload.js', import.meta.url);

export const fraction = fc.noBias(fc.integer({ min: 0, max: 9999 })).map((n) => n / 10_000);

const asLines = (values) => values.map((value) => JSON.stringify(value)).sort();

export class Victim extends CommandSite {
  /** Not the bundle, whose classes the preloaded module could not reach. */
  bin = join(projectRoot, 'dist/agent/cli/main.js');
  /** With `isFetched`, the sources read their files through an API and a command. */
  static async open(t, { isFetched, withServiceNow, retention = '1ms' } = {}) {
    const site = new Victim(t);
    site.fetched = isFetched ? await site.#fetchingSources() : {};
    site.smax = await startSmax(t);
    const targets = { journal: { type: 'file', path: 'changes.jsonl' }, smax: site.smax.settings };
    site.snow = withServiceNow && (await startServiceNow(t, UNKIND));
    if (site.snow) targets.snow = { ...site.snow.settings, batchSize: 250 };
    site.configure({ sources: { ...sources, ...site.fetched }, targets, staging: { retention } });
    site.write('idle.jsonl', '');
    return site;
  }

  async #fetchingSources() {
    const page = ({ query: { from } }) => this.journal('scanner.jsonl').slice(Number(from), Number(from) + 400);
    const { url } = await startApi(this.t, { '/rows': page });
    const feeds = { rows: { path: '/rows', query: { from: '{offset}' }, paging: { type: 'offset' } } };
    const schedule = '0 0 29 2 *';
    return {
      scanner: { ...sources.scanner, type: 'rest', url, feeds, schedule },
      assets: { ...sources.assets, type: 'command', command: ['cat', 'assets.jsonl'], schedule },
    };
  }

  /** Has a command or a daemon push `source`'s file, or runs `command`. Resolves to what the preloaded module saw. */
  async live(source, { kill, asDaemon, command } = {}) {
    const diary = this.write('diary.jsonl', '');
    this.env = { NODE_OPTIONS: `--import=${preload}`, CRASH: JSON.stringify({ diary, source, phase: 'any', ...kill }) };
    const process = asDaemon
      ? this.spawn('start')
      : this.spawn(...(command ?? ['push', source, ...this.#filesOf(source).map(({ name }) => name)]));
    if (asDaemon) await this.#pushThrough(process, source);
    const code = await process.exited;
    const seen = Object.assign({}, ...this.journal('diary.jsonl'));
    rmSync(diary);
    if (code !== (seen.killed ? 'SIGKILL' : 0)) throw new Error(`It ended with ${code}: ${process.output()}`);
    return seen;
  }

  #filesOf(source) {
    return source in this.fetched ? [] : [{ name: `${source}.jsonl`, path: this.path(`${source}.jsonl`) }];
  }

  async #pushThrough({ child, stop }, source) {
    const folder = new DataFolder(this.path('data'));
    await eventually(() => folder.daemon()?.pid === child.pid || child.signalCode || child.exitCode);
    const call = { files: this.#filesOf(source), progress() {}, async emit() {} };
    // A daemon that dies cuts the call off. Any other failure shows in the outcome.
    await callDaemon(folder.daemon(), 'push', { source }, call).catch(() => {});
    await stop();
  }

  async #open() {
    const agent = await openAgent(loadConfig(this.configFile), { log: pino({ level: 'silent' }) });
    const call = async (name, input = {}, files = []) => {
      const items = [];
      await runOperation(agent, name, input, { files, progress() {}, emit: async (batch) => items.push(...batch) });
      return items;
    };
    return { agent, call };
  }

  async list(name, input) {
    const { agent, call } = await this.#open();
    return call(name, input).finally(() => agent.close());
  }

  /** After a last push of `source`, if one is named. Revisions and SMAX's Ids count attempts, so they are left out, as are times. */
  async outcome(source) {
    const { agent, call } = await this.#open();
    if (source) await call('push', { source }, this.#filesOf(source));
    const [cis, review] = [await call('export'), await call('review-list')];
    await agent.sync.expireStaging();
    const staged = agent.staging.totals;
    await agent.close();

    const { smax } = this;
    const content = ({ Id, LastUpdateTime, ...fields }) => Object.entries(fields).sort();
    const label = (id) => smax.record(id).DisplayLabel;
    const journal = this.read('changes.jsonl').split('\n');
    return {
      cis: asLines(cis.map(({ revision, ...ci }) => ci)),
      review: asLines(review.map(({ kind, records }) => [kind, records])),
      journal: journal.map((line) => line.replace(/"revision":\d+|"at":"[^"]+"|\d{16}/g, '')).sort(),
      smaxRecords: asLines(['Device', 'SystemElement'].flatMap((type) => smax.records(type).map(content))),
      smaxRelations: asLines(smax.relations('SystemElementContainsDevice').map((ends) => ends.map(label))),
      staged: asLines([staged]),
      ...(this.snow && this.#serviceNowContents()),
    };
  }

  #serviceNowContents() {
    const { snow } = this;
    const plain = (row) =>
      Object.entries(row)
        .filter(([column, value]) => value !== '' && !/^sys_(?!class)|^last_discovered$/.test(column))
        .map(([column, value]) => [
          column,
          snow.row('cmdb_ci', value)?.name ?? snow.row('cmdb_rel_type', value)?.name ?? value,
        ])
        .sort();
    return Object.fromEntries(
      ['cmdb_ci', 'cmdb_serial_number', 'cmdb_rel_ci'].map((table) => [table, asLines(snow.rows(table).map(plain))]),
    );
  }
}

/** The first few lines that one has more often than the other. */
export function differences(found, wanted) {
  return Object.keys(wanted).flatMap((part) => {
    const surplus = new Map();
    for (const line of found[part]) surplus.set(line, (surplus.get(line) ?? 0) + 1);
    for (const line of wanted[part]) surplus.set(line, (surplus.get(line) ?? 0) - 1);
    const odd = [...surplus].filter(([, count]) => count !== 0).slice(0, 4);
    return odd.map(([line, count]) => `${part}, ${count > 0 ? 'surplus' : 'lacking'}: ${line}`);
  });
}
