import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { importBrowserCode } from '../support/browser-code.js';

const { choicesOf, mergeLines } = await importBrowserCode('lib/merge.ts');

const line = ([name, value]) => `<target_mapping name="${name}" value="${value}"/>`;
const entity = (name, fields) => [`<target_entity name="${name}">`, ...fields.map(line), '</target_entity>'];
const isClean = (regions) => regions.every(Array.isArray);

/** Each step changes, removes, adds or moves one field. */
const edited = (fields, steps, author) =>
  steps.reduce((before, { kind, from, to, name }) => {
    const [field, others] = [before[from], before.toSpliced(from, 1)];
    if (kind === 'add') return before.some(([one]) => one === name) ? before : before.toSpliced(to, 0, [name, author]);
    if (!field) return before;
    if (kind === 'change') return before.with(from, [field[0], author]);
    return kind === 'move' ? others.toSpliced(to, 0, field) : others;
  }, fields);

t.test(
  'a clean merge has each field once, as whoever changed it left it, and no choice loses what both keep',
  async (t) => {
    const kind = fc.constantFrom('change', 'remove', 'add', 'move');
    const step = fc.record({ kind, from: fc.nat(4), to: fc.nat(5), name: fc.constantFrom('X', 'Y', 'Z') });
    const steps = fc.array(step, { minLength: 1, maxLength: 3 });
    let clean = 0;
    const property = fc.property(
      fc.integer({ min: 2, max: 5 }),
      steps,
      steps,
      fc.boolean(),
      (count, ours, others, hasCondition) => {
        const base = [...'ABCDE'].slice(0, count).map((name) => [name, 'old']);
        const [mine, theirs] = [edited(base, ours, 'mine'), edited(base, others, 'theirs')];
        const regions = mergeLines({
          base: entity('D', base),
          mine: entity(hasCondition ? 'D" is-valid="true' : 'D', mine),
          theirs: entity('D', theirs),
        });
        for (const side of ['mine', 'theirs']) {
          const text = regions.flatMap((region) => (Array.isArray(region) ? region : region[side])).join();
          for (const [name] of mine)
            assert.ok(!new Map(theirs).has(name) || text.split(`mapping name="${name}"`).length === 2, name);
        }
        if (!isClean(regions)) return;
        clean += 1;
        const expected = [...'ABCDEXYZ'].flatMap((name) => {
          const [was, ourValue, theirValue] = [base, mine, theirs].map((fields) => new Map(fields).get(name));
          assert.ok(ourValue === was || theirValue === was || ourValue === theirValue, `both changed ${name}`);
          const value = ourValue === was ? theirValue : ourValue;
          return value ? line([name, value]) : [];
        });
        assert.deepEqual(regions.flat().slice(1, -1).sort(), expected);
      },
    );
    fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: 5000 });
    t.ok(clean > 1000, 'many edits merge by themselves');
  },
);

t.test('the same field may be added to two entities, and to one that is renamed meanwhile', async (t) => {
  const [old, owner] = [[['A', 'old']], ['Owner', 'new']];
  const file = (name, first, second) => [...entity(name, first), ...entity('Software', second)];
  const sides = {
    base: file('D', old, old),
    mine: file('D', [...old, owner], old),
    theirs: file('E', old, [...old, owner]),
  };
  t.strictSame(mergeLines(sides).flat(), file('E', [...old, owner], [...old, owner]));
});

t.test('a moved or doubled field is a conflict as far as it reaches, and changes elsewhere are kept', async (t) => {
  const fieldsOf = (names) => names.split(' ').map((name) => name.split('='));
  const file = (names, ...more) => [...more, ...entity('D', fieldsOf(names))];
  const taking = (side, sides) =>
    mergeLines(sides).flatMap((region) => (Array.isArray(region) ? region : region[side]));
  const [base, note] = [file('A=0 B=0 C=0 D=0 E=0'), '<!-- Each <target_entity> needs a key. -->'];
  for (const [mine, theirs] of [
    ['X=1 A=0 B=0 C=0', 'A=0 B=0 X=2 C=0'],
    ['B=0 C=0 A=0', 'B=0 C=0'],
    ['B=0 C=0 A=0', 'A=2 B=0 C=0'],
  ]) {
    const sides = { base, mine: file(`${mine} D=0 E=0`, note), theirs: file(`${theirs} D=0 E=2`) };
    const wanted = [mine, theirs].map((names) => file(`${names} D=0 E=2`, note));
    t.strictSame([taking('mine', sides), taking('theirs', sides)], wanted);
  }
});

t.test('two new entities of one class are no conflict', async (t) => {
  const program = (key) => entity(`Software" key="${key}`, [['DisplayLabel', key]]);
  const base = entity('D', [['A', 'old']]);
  const regions = mergeLines({ base, mine: [...program('db'), ...base], theirs: [...base, ...program('app')] });
  t.strictSame(regions.flat(), [...program('db'), ...base, ...program('app')]);
});

const merged = (base, mine, theirs) => {
  const regions = mergeLines({ base, mine, theirs });
  return isClean(regions) ? regions.flat().join('\n').split('\n') : 'conflict';
};

t.test('a new field stays in its entity although the other side has copied that', async (t) => {
  const fields = (value, ...more) => [['A', 0], ['B', value], ['C', 0], ...more];
  const copy = entity('Copy', fields(0));
  const added = (value) => entity('D', fields(value, ['X', 2]));
  t.strictSame(merged(entity('D', fields(0)), [...entity('D', fields(1)), ...copy], added(0)), [...added(1), ...copy]);
});

t.test('a wrapped tag is merged as one, and known by its name wherever that stands', async (t) => {
  const within = (...lines) => ['<target_entity name="D">', ...lines, '</target_entity>'];
  const [a, b] = [line(['A', 0]), line(['B', 0])];
  const wrapped = ['<target_mapping datatype="STRING"', '  name="X" value="a > 1"/>'];
  t.equal(merged(within(a, b), within(...wrapped, a, b), within(a, b, line(['X', 2]))), 'conflict');
  const [apart, appended] = [wrapped.toSpliced(1, 0, '  is-valid="1"'), wrapped.with(1, `is-valid="2" ${wrapped[1]}`)];
  t.equal(merged(within(...wrapped), within(...apart), within(...appended)), 'conflict');
  t.strictSame(merged(within(a, ...wrapped), within(a), within(line(['A', 2]), ...wrapped)), within(line(['A', 2])));
});

t.test('an edit stays in its entity, or conflicts, whatever the other side does to the entities', async (t) => {
  // A field's value says which entity it was edited in. The start tags differ only in their conditions.
  const block = ({ condition, key, fields, isComment }) => {
    const lines = entity(`Device" key="${key}" is-valid="${condition}`, fields);
    return isComment ? ['<!--', ...lines, '-->'] : lines;
  };
  const changed = (entities, { kind, from, to }, step) => {
    const [at, one] = [from % entities.length, entities[from % entities.length]];
    if (!one) return entities;
    if (kind === 'copy') return entities.toSpliced(to, 0, { ...one, condition: `copy ${step}` });
    if (kind === 'comment') return entities.with(at, { ...one, isComment: true });
    if (kind === 'rekey') return entities.with(at, { ...one, key: `key ${step}` });
    if (kind === 'edit') return entities.with(at, { ...one, fields: one.fields.with(0, ['A', step]) });
    return entities.toSpliced(at, 1).toSpliced(to, 0, one);
  };
  const kind = fc.constantFrom('copy', 'comment', 'rekey', 'edit', 'move');
  const steps = fc.array(fc.record({ kind, from: fc.nat(5), to: fc.nat(4) }), { minLength: 1, maxLength: 3 });
  let clean = 0;
  const property = fc.property(fc.nat(2), fc.nat(2), fc.boolean(), steps, (more, which, isSpaced, ours) => {
    const file = (entities) => entities.flatMap((one) => [...block(one), ...(isSpaced ? [''] : [])]);
    const fields = [...'ABC'].map((name) => [name, 'old']);
    const base = [...'xyz'].slice(0, more + 1).map((condition) => ({ condition, key: 'id', fields }));
    const { condition } = base[which % base.length];
    const withOwner = (entities) =>
      entities.map((one) => (one.condition === condition ? { ...one, fields: [...one.fields, ['Owner', 1]] } : one));
    const mine = ours.reduce(changed, base);
    const result = merged(file(base), file(mine), file(withOwner(base)));
    if (result === 'conflict') return;
    clean += 1;
    assert.ok(!mine.find((one) => one.condition === condition).isComment, 'it has gone into a comment');
    assert.deepEqual(result, file(withOwner(mine)));
  });
  fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: 5000 });
  t.ok(clean > 1500, 'many edits merge by themselves');
});

t.test('what both add is not doubled, in an entity with a new key or on a line with several tags', async (t) => {
  const [a, b] = [
    ['A', 0],
    ['B', 0],
  ];
  const base = entity('D" key="id', [a, b]);
  const theirs = entity('D" key="id', [a, b, ['X', 2]]);
  t.equal(merged(base, entity('D" key="serial', [['X', 1], a, b]), theirs), 'conflict');
  t.equal(merged(base, base.toSpliced(1, 0, line(['Y', 1]) + line(['X', 1])), theirs), 'conflict');
});

t.test('a removal goes with additions and removals beside it', async (t) => {
  const file = (names) =>
    entity(
      'D',
      [...names].map((name) => [name, 0]),
    );
  t.strictSame(merged(file('ABC'), file('AC'), file('ABXC')), file('AXC'));
  t.strictSame(merged(file('ABC'), file('AC'), file('AB')), file('A'));
  t.equal(merged(file('ABC'), file('AC'), file('AXC')), 'conflict');
});

t.test('whatever each side wraps, unwraps, replaces or joins, every choice gives sound XML', async (t) => {
  const loop = (over, lines) => [
    `<for-each-source-entity source-entities="${over}">`,
    ...lines,
    '</for-each-source-entity>',
  ];
  const linesOf = ({ name, fields, loops, isJoined }) => {
    const lines = entity(name, fields);
    if (isJoined) lines.push(lines.splice(-2).join(''));
    return loops.reduce((inside, over) => loop(over, inside), lines);
  };
  const edits = {
    wrap: (one, author) => ({ loops: [...one.loops, author] }),
    unwrap: (one) => ({ loops: one.loops.slice(0, -1) }),
    loop: (one, author) => ({ loops: one.loops.map((over) => `${over}.${author}`) }),
    condition: (_, author) => ({ name: `D" is-valid="${author}` }),
    change: (one, author) => ({ fields: one.fields.map(([name, value]) => [name, name === 'A' ? author : value]) }),
    remove: (one) => ({ fields: one.fields.filter(([name]) => name !== 'B') }),
    replace: (one, author) => ({ name: author, fields: [...one.fields, [author, 1]] }),
    join: () => ({ isJoined: true }),
  };
  const outcomes = ([first, ...rest]) =>
    first === undefined
      ? [[]]
      : (Array.isArray(first) ? [first] : Object.values(choicesOf(first))).flatMap((lines) =>
          outcomes(rest).map((more) => [...lines, ...more]),
        );
  const steps = fc.uniqueArray(fc.constantFrom(...Object.keys(edits)), { minLength: 1, maxLength: 2 });
  const property = fc.property(fc.subarray(['Root']), steps, steps, (loops, ours, others) => {
    const base = { name: 'D', fields: [...'AB'].map((name) => [name, 'old']), loops };
    const after = (names, author) => {
      const one = { ...base };
      for (const name of names) Object.assign(one, edits[name](one, author));
      return one;
    };
    const regions = mergeLines({
      base: linesOf(base),
      mine: linesOf(after(ours, 'mine')),
      theirs: linesOf(after(others, 'theirs')),
    });
    const sound =
      /^((?:<for-each[^>]*>)*)<target_entity[^>]*>(?:<target_mapping[^>]*>)+<\/target_entity>((?:<\/for-each[^>]*>)*)$/;
    for (const text of outcomes(regions).map((lines) => lines.join(''))) {
      const [, opened, closed] = sound.exec(text) ?? assert.fail(text);
      assert.equal(opened.split('<').length, closed.split('<').length, text);
      if (isClean(regions)) assert.equal(text.includes('name="B"'), ![...ours, ...others].includes('remove'), text);
    }
  });
  t.doesNotThrow(() => fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: 5000 }));
});

t.test('an edit does not pass to another entity that has taken the place of its own', async (t) => {
  const file = (name, ...fields) =>
    entity(
      name,
      fields.map((field) => [field, 0]),
    );
  t.equal(
    merged(file('Cpu', 'Name', 'Cores'), file('Disk', 'Name', 'Size'), file('Cpu', 'Speed', 'Name', 'Cores')),
    'conflict',
  );
});

t.test('new keys for two neighbours are no conflict', async (t) => {
  const file = (...keys) => keys.flatMap((key, at) => entity(`D${at}" key="${key}`, [['A', 0]]));
  t.strictSame(merged(file('id', 'id'), file('mine', 'id'), file('id', 'theirs')), file('mine', 'theirs'));
});

t.test('of two additions at one place, all can stay but a second version of a field', async (t) => {
  const [cpu, disk] = ['Cpu', 'Disk'].map((name) => ['', ...entity(name, [['Name', 0]])]);
  const choices = (mine, theirs) => choicesOf({ base: [], mine, theirs });
  t.strictSame(choices(cpu, disk), { Theirs: disk, Yours: cpu, Both: [...disk, ...cpu] });
  const [ours, others] = [line(['X', 1]), line(['X', 2])];
  t.strictSame(choices([ours, ...cpu], [others, ...disk]), {
    Theirs: [others, ...disk, ...cpu.slice(1)],
    Yours: [ours, ...cpu, ...disk.slice(1)],
  });
  const [some, other] = [1, 2].map((value) => entity('Cpu', [['Name', value]]));
  t.strictSame(choices(some, other), { Theirs: other, Yours: some, Both: [...other, ...some] });
});
