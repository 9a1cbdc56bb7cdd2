import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type BuildOptions, build } from 'esbuild';
import { packageRoot } from '../support/setting-fields.js';

const { dependencies } = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8'));

function noticeOf(library: string): string {
  const folder = join(packageRoot, library);
  const { name, version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  if (!licence) throw new Error(`${name} has no licence file.`);
  return `${name} ${version}\n\n${readFileSync(join(folder, licence), 'utf8').trim()}\n`;
}

async function bundle(folder: string, options: BuildOptions): Promise<void> {
  const outdir = join(packageRoot, folder);
  rmSync(outdir, { recursive: true, force: true });
  const { metafile } = await build({
    ...options,
    absWorkingDir: packageRoot,
    entryNames: '[name]',
    outdir,
    bundle: true,
    splitting: true,
    format: 'esm',
    target: 'es2023',
    metafile: true,
  });
  // The bundled libraries are not installed with the package, so their notices must travel in it.
  const libraries = Object.keys(metafile.inputs).flatMap(
    (file) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? [],
  );
  const notices = [...new Set(libraries)].sort().map(noticeOf);
  writeFileSync(join(outdir, 'licences.txt'), notices.join(`\n${'-'.repeat(80)}\n\n`));
}

await bundle('dist/agent/console/assets', {
  entryPoints: ['main.tsx', 'styles/main.css', 'icon.svg'].map((file) => `agent/console/browser/${file}`),
  minify: true,
  loader: { '.woff2': 'file', '.svg': 'copy' },
});

// Loading five hundred modules one by one would take most of a short command's time.
// The folder is as deep as the modules' own, so paths from `import.meta.url` hold.
await bundle('dist/agent/bin', {
  entryPoints: [
    'cli/main.js',
    'sources/common/mapping-worker.js',
    'mapping/worker/mapping-process.js',
    'sources/command/program-keeper.js',
  ].map((file) => `dist/agent/${file}`),
  platform: 'node',
  external: Object.keys(dependencies),
});
