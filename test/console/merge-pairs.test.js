import t from 'tap';
import { importBrowserCode } from '../support/browser-code.js';

const { asRows, linesOf, mergePairs } = await importBrowserCode('views/channels/pair-rows.ts');

/** Such as `name>Host ip>Host`. */
const pairs = (shifts, Site = 'ber') =>
  asRows({ shift: Object.fromEntries(shifts.split(' ').map((shift) => shift.split('>'))), default: { Site } });
const base = pairs('id>key name>Host ip>Host');

t.test("either side's order of shifts outlasts the other's edit of something else", async (t) => {
  const other = pairs('id>key name>Host ip>Host', 'ham');
  for (const shifts of ['id>key fqdn>Host ip>Host', 'id>key ip>Host name>Host', 'name>Host ip>Host id>key']) {
    const merges = [mergePairs(base, pairs(shifts), other), mergePairs(base, other, pairs(shifts))];
    for (const regions of merges) t.strictSame(regions.flat(), linesOf(pairs(shifts, 'ham')), shifts);
  }
});

t.test('also if the other side has added a shift', async (t) => {
  const regions = mergePairs(base, pairs('id>key fqdn>Host ip>Host'), pairs('id>key name>Host ip>Host os>Os'));
  t.strictSame(regions.flat(), linesOf(pairs('id>key fqdn>Host ip>Host os>Os')));
});

t.test('two edits of what goes to one place are a conflict', async (t) => {
  const [mine, theirs] = [pairs('id>key fqdn>Host ip>Host'), pairs('id>key dns>Host ip>Host')];
  t.match(
    mergePairs(base, mine, theirs).filter((region) => !Array.isArray(region)),
    { length: 1, 0: { mine: linesOf(mine).slice(1, 3), theirs: linesOf(theirs).slice(1, 3) } },
  );
});
