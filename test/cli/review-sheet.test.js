import { readFileSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import { strFromU8, unzipSync } from 'fflate';
import t from 'tap';
import { xlsxOf } from '../../dist/agent/operations/review/xlsx.js';
import { readRows } from '../../dist/agent/sources/file/read-rows.js';
import { CommandSite, toJsonLines } from '../support/command.js';
import { BLADES, doubtful, plantItem } from '../support/doubts.js';
import { device, Estate, many } from '../support/estate.js';
import { longSerial, withSlowPattern } from '../support/slow-pattern.js';

class SheetSite extends CommandSite {
  static async with(t, ...rowsBySource) {
    const site = new SheetSite(t);
    site.configure({ sources: { a: { type: 'file' }, b: { type: 'file' }, c: { type: 'file' } } });
    for (const [n, rows] of rowsBySource.entries()) await site.push('abc'[n], rows);
    return site;
  }

  push(source, rows) {
    return this.run('push', source, this.write('in.jsonl', toJsonLines(rows)));
  }

  async exported(...options) {
    await this.run('review', 'export', 'out.csv', ...options);
    return parse(this.read('out.csv'), { bom: true, columns: true });
  }

  /** The result, with the exit code as `code`. */
  async import(content, ...options) {
    const file = this.write('answers.csv', Array.isArray(content) ? stringify(content, { header: true }) : content);
    const { code, stdout } = await this.attempt('review', 'import', file, '--json', ...options);
    return { code, ...JSON.parse(stdout) };
  }

  async rowsOf(name) {
    const rows = [];
    for await (const { row } of readRows({ name, path: this.path(name) }, { encoding: 'utf-8' })) rows.push(row);
    return rows;
  }

  /** Only the store can make an item with a chosen id. */
  async plant(...items) {
    const estate = Object.assign(new Estate(this.t), { folder: this.folder, configFile: this.configFile });
    await estate.reopen();
    for (const item of items) await plantItem(estate, { reason: 'Planted.', records: [], ...item });
    await estate.close();
  }
}

const answering = (rows, ...answers) => rows.map((row, n) => ({ ...row, answer: answers[n] ?? '' }));
const leftOf = ({ left }) => left.map(({ row, code }) => `${row} ${code}`);
const workbookOf = (rows) => {
  const columns = Object.keys(rows[0]).map((name) => ({ name }));
  return xlsxOf({ name: 'Tabelle1', columns, rows: rows.map(Object.values), frozenColumns: 1 });
};

t.test('export, answer, try and import, through the daemon', async (t) => {
  const site = await SheetSite.with(t, ...doubtful(3));
  await site.start();
  const rows = await site.exported();
  t.match(rows[0], {
    id: /^[\da-f]{12}$/,
    kind: 'suspected-duplicate',
    reason: /differ in SerialNumber/,
    'approving would': 'join a:0 and b:0',
    'dismissing would': 'keep a:0 and b:0 apart',
    'record 2': 'b:0',
    'ci 2': 'ci-4',
    'name 2': 'pc0.corp.example',
    'identifiers 2': 'SerialNumber: SER-B0X',
    'last seen 2': /^\d{4}-.*Z$/,
  });
  t.same(await site.json('review', 'export', 'out.xlsx'), { file: 'out.xlsx', items: 3 });
  t.same(await site.rowsOf('out.xlsx'), rows, 'the workbook has the same cells');

  const answers = answering(rows, 'approve', 'dismiss');
  answers[1].why = 'Two sites';
  const [journal, cis] = [site.journal(), await site.cis()];
  const trial = await site.import(answers, '--dry-run');
  t.match(trial, { code: 0, dryRun: true, decisions: [{ kind: 'join' }, { kind: 'split' }] });
  t.ok(trial.changes.some(({ op }) => op === 'join'));
  t.same([await site.json('decision', 'list'), site.journal(), await site.cis()], [[], journal, cis]);

  site.write('done.xlsx', workbookOf(answers));
  const printed = await site.run('review', 'import', 'done.xlsx', '--by', 'ann', '--why', 'Stocktaking');
  t.match(printed, /^2 items answered.*\n {2}d-1: join a:0 and b:0\n {2}d-2: keep a:1 and b:1 apart\n/);
  t.match(await site.json('decision', 'list'), [
    { by: 'ann', why: 'Stocktaking' },
    { by: 'ann', why: 'Two sites' },
  ]);
  t.match(await site.run('explain', 'a:0'), /d-1 to d-2 by ann/, 'in one job');
  t.ok(site.journal().length > journal.length, 'and delivered');

  t.match(await site.attempt('review', 'import', 'done.xlsx'), {
    code: 1,
    stdout: /^0 items answered, 2 rows left/,
    stderr: /row 2 \(\w+\) was left: ann has answered the item already, with d-1/,
  });
  await site.run('decision', 'withdraw', 'd-1');
  t.same(
    leftOf(await site.import(answers)),
    ['2 ITEM_CHANGED', '3 ALREADY_ANSWERED'],
    'an old file undoes no withdrawal',
  );
});

t.test('the file as spreadsheets and people save it', async (t) => {
  const site = await SheetSite.with(t, ...doubtful(2));
  const [{ id, version }, other] = await site.exported();
  const why = 'Geprüft; "zwei" €';
  const table = (delimiter) =>
    stringify(
      [
        ['Note', ' WHY', 'Version', 'Answer ', 'ID'],
        ['later', '', other.version, '', other.id],
        ['', why, version, ' Approve ', ` ${id.toUpperCase()}`],
        ['', '', '', '', ''],
      ],
      { delimiter, record_delimiter: 'windows' },
    );
  const files = {
    'UTF-8 with a mark': `\uFEFF${table(';')}`,
    'Windows-1252': Buffer.from(table(';').replace('€', '\x80'), 'latin1'),
    'Unicode text': Buffer.from(`\uFEFF${table('\t')}`, 'utf16le'),
    'under a title': `Queue of March\r\n\r\n${table(',')}`,
  };
  for (const [name, content] of Object.entries(files)) {
    const { code, decisions } = await site.import(content, '--dry-run');
    t.same([code, decisions.map((one) => [one.summary, one.why])], [0, [['join a:0 and b:0', why]]], name);
  }
  const typed = `id,answer\n${id},dismiss`;
  t.match(await site.import(typed), { code: 0, decisions: [{ kind: 'split' }] });
  t.same(leftOf(await site.import(typed)), ['2 ALREADY_ANSWERED']);
});

t.test('rows that are left hold up no other', async (t) => {
  const [ours, theirs] = doubtful(9);
  const site = await SheetSite.with(t, ours, theirs);
  const rows = answering(await site.exported(), ...Array(9).fill('approve'));
  theirs[0].attributes.SerialNumber = 'SER-OTHER';
  theirs[1].attributes.SerialNumber = ours[1].attributes.SerialNumber;
  await site.push(
    'b',
    theirs.map((row) => ({ ...row, observedAt: '2020-03-01T10:00:00Z' })),
  );
  rows[2].answer = 'aprove';
  rows[4].id = rows[5].id;
  rows[5].version = 'mine';
  rows[6].why = 'x'.repeat(2001);
  const result = await site.import([
    ...rows,
    { ...rows[3], answer: 'dismiss' },
    rows[8],
    { id: 'pc7', answer: 'approve' },
  ]);
  t.same(leftOf(result), [
    '2 ITEM_CHANGED',
    '3 NOT_FOUND',
    '4 UNKNOWN_ANSWER',
    '5 CONFLICTING_ANSWERS',
    '6 INVALID_VERSION',
    '7 INVALID_VERSION',
    '8 INVALID_INPUT',
    '11 CONFLICTING_ANSWERS',
    '13 INVALID_ID',
  ]);
  t.match(result.left[2].why, 'Did you mean "approve"?');
  t.same(
    [result.code, result.decisions.map(({ summary }) => summary)],
    [1, ['join a:7 and b:7', 'join a:8 and b:8']],
    'another last-seen time is no change, and a repeated row is one answer',
  );
});

t.test('ids that a spreadsheet takes for numbers', async (t) => {
  const site = await SheetSite.with(t);
  const mangled = { '001234567890': '1234567890', '1234567890e2': '123456789000', 923456789012: '9,23457E+11' };
  await site.plant(...Object.keys(mangled).map((id) => ({ id, kind: 'rejected', source: 'a' })));
  const rows = (await site.exported()).map((row) => ({ ...row, id: mangled[row.id], answer: 'dismiss' }));
  const bare = await site.import(rows.map(({ id, answer }) => ({ id, answer })));
  t.same(leftOf(bare), ['2 MANGLED_ID', '3 NOT_FOUND', '4 MANGLED_ID']);
  t.match(bare.left[1].why, /spreadsheet taken the id for a number/);
  t.match(bare.left[2].why, /spreadsheet has turned the id into the number 9,23457E\+11/);
  t.match(await site.import(rows), { code: 0, decisions: { length: 3 } });
  t.same(leftOf(await site.import(rows)), ['2 ALREADY_ANSWERED', '3 ALREADY_ANSWERED', '4 ALREADY_ANSWERED']);
});

t.test('approvals do not join what a dismissal in the same file keeps apart', async (t) => {
  for (const order of ['slice', 'toReversed']) {
    const site = await SheetSite.with(
      t,
      ...['a', 'b', 'c'].map((name) => [device('1', { HostName: name, SerialNumber: `SER-${name}-1` })]),
    );
    const pairs = ['ab', 'bc', 'ac'].map((pair) => [...pair].map((source) => `${source}:1`));
    const items = pairs.map((records, n) => ({ id: `aaaaaaaaaaa${n}`, kind: 'suspected-duplicate', records }));
    await site.plant(...items);
    const rows = answering(
      items.map(({ id }) => ({ id })),
      'approve',
      'approve',
      'dismiss',
    );
    const { left, decisions } = await site.import(rows[order]());
    t.match(left, { length: 1, 0: { code: 'CANNOT_DECIDE', why: /contradicts .* keep a:1 and c:1 apart/ } });
    t.equal(decisions.length, 2);
    const active = (await site.cis()).filter(({ status }) => status === 'active');
    const groups = active.map(({ members }) => members.map(({ source }) => source).join(''));
    t.same(groups.sort(), order === 'slice' ? ['ab', 'c'] : ['a', 'bc']);
  }
});

t.test('failed work is tried once for each export', async (t) => {
  const site = await SheetSite.with(t, [device('bad', { HostName: 'bad', SerialNumber: longSerial() })]);
  site.write('mappings/model.xml', withSlowPattern());
  await site.attempt('model', 'apply');
  const rows = answering(await site.exported('--kind', 'failed'), 'approve').slice(0, 1);
  t.match(await site.import(rows), { code: 1, retries: [{ failure: /./ }] });
  t.same(leftOf(await site.import(rows)), ['2 ALREADY_ANSWERED']);
  t.same(leftOf(await site.import(`id,answer\n${rows[0].id},approve\n`)), ['2 ALREADY_ANSWERED']);
  const again = answering(await site.exported('--kind', 'failed'), 'approve');
  t.match(await site.import(again), { decisions: [{ id: 'd-2', kind: 'retry' }] });
});

t.test('filters', async (t) => {
  const [ours, theirs] = doubtful(2);
  ours[1].attributes.Location = 'Berlin';
  const site = await SheetSite.with(t, ours, theirs, [...BLADES, device('bare', { Location: 'Bern' })]);
  await site.plant({ id: 'aaaaaaaaaaaa', kind: 'rejected', source: 'c', records: ['c:torn'] });
  const firsts = async (...options) => (await site.exported(...options)).map((row) => row['record 1']);
  t.same(await firsts(), ['a:0', 'a:1', 'c:bare', 'c:torn']);
  t.same(await firsts('--only', 'notices'), ['c:one']);
  t.same(await firsts('--kind', 'shared-identifier'), ['c:one']);
  t.same(await firsts('--source', 'c'), ['c:bare', 'c:torn']);
  t.same(await firsts('--source', 'a', '--source', 'b'), ['a:0', 'a:1']);
  t.same(await firsts('--class', 'Device', '--filter', 'location=ber*'), ['a:1', 'c:bare']);
  t.same(await firsts('--class', 'SystemElement'), []);
  t.match(await site.attempt('review', 'export', 'x.csv', '--source', 'zz'), { code: 2, stderr: /no source "zz"/ });
  t.match(await site.attempt('review', 'export', 'x.ods'), { code: 2, stderr: /must end in .xlsx or .csv/ });
});

t.test('an export does not overwrite answers', async (t) => {
  const site = await SheetSite.with(t, ...doubtful(2));
  const content = stringify(answering(await site.exported(), 'approve'), { header: true });
  site.write('out.csv', content);
  t.match(await site.attempt('review', 'export', 'out.csv'), { code: 2, stderr: /has 1 answer not yet imported/ });
  t.equal(site.read('out.csv'), content);
  await site.run('review', 'import', 'out.csv');
  t.equal((await site.exported()).length, 1, 'once they are imported, it does');
  site.write('out.csv', '');
  t.equal((await site.exported()).length, 1, 'an empty file holds nothing');
  site.write('out.csv', 'host,owner\nweb01,ann\n');
  t.match(await site.attempt('review', 'export', 'out.csv'), { code: 2, stderr: /may hold something else/ });
  t.equal((await site.exported('--force')).length, 1);
});

t.test('data stays text', async (t) => {
  const names = ['=1+1', '@SUM(A1)', '007', '1E5', '2026-01-02', '<a b="c">&amp;', '_x0041_x0042_', '😀'];
  const site = await SheetSite.with(t);
  await site.plant(...names.map((name, n) => ({ id: `aaaaaaaaaaa${n}`, kind: 'rejected', reason: name })));
  const reasons = (rows) => rows.map(({ reason }) => reason).sort();
  t.same(reasons(await site.exported()), names.map((name) => name.replace(/^[=@]/, "'$&")).sort());
  await site.run('review', 'export', 'out.xlsx');
  t.same(reasons(await site.rowsOf('out.xlsx')), names.toSorted());
  const sheet = strFromU8(unzipSync(readFileSync(site.path('out.xlsx')))['xl/worksheets/sheet1.xml']);
  t.notMatch(sheet, /<[fv]>/, 'no cell is a formula or a number');
  t.match(sheet, /state="frozen".*sqref="B2:B9"><formula1>"approve,dismiss"/);

  const forbidden = 'a\0b\vc\uFFFFd\uD800e';
  site.write('odd.xlsx', workbookOf([{ forbidden, long: 'x'.repeat(40_000) }]));
  t.same(await site.rowsOf('odd.xlsx'), [{ forbidden, long: `${'x'.repeat(32_766)}…` }]);
});

t.test('files that are refused whole', async (t) => {
  const site = await SheetSite.with(t);
  const refusals = [
    ['', /is empty/],
    ['id,verdict\nabc,approve\n', /no header with the columns "id" and "answer"/],
    ['id,answer,Answer ,answer\nabc,approve,,dismiss\n', /more than one column/],
    ['{"id":"abc","answer":"approve"}\n', /is JSON/],
    [Buffer.from('d0cf11e0a1b11ae1', 'hex'), /neither an .xlsx workbook/],
    [`id,answer\n${many(100_001, () => 'abc,\n').join('')}`, /limit of 100,000 rows/],
  ];
  for (const [content, message] of refusals) t.match(await site.import(content), { code: 2, error: { message } });
});
