import { once } from 'node:events';
import type { Model } from '../../identity/model.js';
import { readMapping } from '../../mapping/mapping.js';
import { collectProblems, InvalidFiles, type Problem, UsageError } from '../../support/errors.js';
import { stockFile } from '../../support/setting-fields.js';
import { inWorker } from '../common/in-worker.js';
import type { SourceOptions } from '../common/kind.js';
import { modelAlone, WORTH_A_WORKER } from '../common/other-core.js';
import { type RunReader, type Source, type StagedRun, startsWithFormat } from '../common/source.js';
import { createTopologyReader } from '../topology/topology-reader.js';
import type { read as readTopology } from '../topology/worker.js';
import type { FileSettings, ReadingSettings } from './common/settings.js';
import { lastArrivals } from './folder-notes.js';
import { createMappedReader, createNativeReader, DEFAULT_READING, versionWith } from './lines-reader.js';
import { stageFiles } from './stage-files.js';
import { WatchedFolder } from './watched-folder.js';
import type { read, readNative } from './worker.js';

/** Throws `InvalidFiles` if its mapping is wrong. */
export function createFileSource({ name, settings, model, folder }: SourceOptions<FileSettings>) {
  const reader = createFileReader(settings.mapping, model, folder, settings);
  const { watch } = settings;
  const options = { ...settings, mapping: reader.mapping, folder, source: name };
  const watched = watch === undefined ? undefined : new WatchedFolder({ ...options, watch });
  return {
    files: reader.files,
    reader: () => reader,
    async push(request, host) {
      const { files, onNotice } = request;
      if (watched) {
        const notice = await (files.length > 0 ? watched.pushGiven(request, host) : watched.push(host));
        return onNotice?.(notice);
      }
      if (files.length === 0) {
        throw new UsageError(`Source "${name}" reads files, and none was given.`, {
          code: 'NO_FILES',
          hint: `Run "cmdb-bridge push ${name} FILE", or set sources.${name}.watch to a folder.`,
        });
      }
      await stageFiles(files, options, host);
      onNotice?.({ files: files.map((file) => file.name), warnings: [] });
    },
    async serve(host) {
      if (watched) await watched.serve(host);
      else if (!host.signal.aborted) await once(host.signal, 'abort');
    },
    describe(notes) {
      const latestFile = lastArrivals(notes).at(-1)?.name;
      return { ...(watch && { watch }), ...(latestFile && { latestFile }) };
    },
    async close() {},
  } satisfies Source;
}

/** Native records run none of the user's code, so only a large run is worth a worker. */
function nativeReader(model: Model, settings: ReadingSettings): RunReader {
  const here = createNativeReader(model, settings);
  const aside = inWorker<typeof readNative>(here, { source: modelAlone(model) }, 'file:readNative', settings);
  return {
    ...here,
    async *read(run, options) {
      let records = 0;
      for await (const header of run.headers()) records += header.records;
      yield* (options.packFor && records >= WORTH_A_WORKER ? aside : here).read(run, options);
    },
  };
}

/** Reads both kinds of run that a file source stages. Throws `InvalidFiles` if its own mapping is wrong. */
export function createFileReader(file: string | undefined, model: Model, folder: string, settings = DEFAULT_READING) {
  const mapping = file === undefined ? undefined : readMapping(file, model);
  const lines = mapping
    ? inWorker<typeof read>(createMappedReader(mapping, settings), mapping, 'file:read', settings)
    : nativeReader(model, settings);
  // The stock mapping need not suit the administrator's model, and matters only once a saved result is pushed.
  const problems: Problem[] = [];
  const stock = stockFile(folder, 'ucmdb.xml');
  const forResults = mapping ?? collectProblems(problems, () => readMapping(stock, model));
  const topology =
    forResults &&
    inWorker<typeof readTopology>(createTopologyReader(forResults), forResults, 'topology:read', undefined);

  async function readerOf(run: StagedRun): Promise<RunReader> {
    if (!(await startsWithFormat(run, 'ucmdb-'))) return lines;
    if (!topology) throw new InvalidFiles(problems);
    return topology;
  }

  const reader: RunReader = {
    // An edit of the stock mapping must not make every native record look outdated.
    version: mapping && topology ? versionWith(topology.version, settings) : lines.version,
    feeds: [...new Set([...lines.feeds, ...(topology?.feeds ?? [])])],
    outputs: lines.outputs,
    checkScripts: lines.checkScripts,
    feedsOf: async (run) => (await readerOf(run)).feedsOf(run),
    async *read(run, options) {
      yield* (await readerOf(run)).read(run, options);
    },
  };
  return { ...reader, mapping, files: forResults?.files ?? [stock] };
}
