import t from 'tap';
import { CommandSite, toJsonLines } from '../support/command.js';

const MAPPING = `<integration><target_entities><source_instance query-name="*">
  <target_entity name="Device" key="Root['id']" observed-at="Root['seen']">
    <target_mapping name="HostName" datatype="STRING" value="Root['name']"/>
    <target_mapping name="MemorySize" datatype="INTEGER" value="Root['ram']"/>
    <for-each-source-entity source-entities="Root['cores']" var-name="cores">
      <target_entity name="Cpu"><target_mapping name="Cores" datatype="INTEGER" value="cores"/></target_entity>
    </for-each-source-entity>
  </target_entity></source_instance></target_entities></integration>`;

t.test('a value that does not fit costs its attribute, and is reported once for the column', async (t) => {
  const site = new CommandSite(t, { sources: { s: { type: 'file', mapping: 'm.xml', snapshot: true } } });
  site.write('m.xml', MAPPING);
  const push = (...rows) => {
    site.write('hosts.jsonl', toJsonLines(rows.map((row, id) => ({ id, name: `web${id}`, ...row }))));
    return site.json('push', 's', 'hosts.jsonl');
  };
  const latest = (name) => site.journal().findLast(({ attributes }) => attributes?.HostName === name).attributes;

  await push({ ram: 1 }, { ram: 2 }, { ram: 3 }, { ram: 4 });
  const report = await push(
    { ram: '16 GB', name: 'renamed' },
    { ram: '8 GB' },
    { ram: 'NULL', seen: 'n/a' },
    { ram: 4 },
  );
  t.match(report, { rejected: 0, updated: 2 });
  t.match(report.warnings, { length: 1, 0: /^MemorySize was left out of 2 records.*line 1: .*"16 GB"/ });
  t.equal(latest('renamed').MemorySize, 1, 'the earlier value stays');
  t.equal(latest('web2').MemorySize, undefined, 'a placeholder clears');
  t.match(await site.json('review', 'list'), {
    length: 1,
    0: { kind: 'rejected', notice: true, attribute: 'MemorySize' },
  });

  for (const turn of [1, 2]) {
    await push({ ram: '16 GB', name: 'renamed' }, { ram: '8 GB' }, {}, {});
    t.match(await site.json('review', 'list'), [{ attribute: 'MemorySize' }], `it outlasts repeat ${turn}`);
  }

  const next = await push({ ram: 16 }, { cores: [4, 'many', 'few'] }, { seen: 'soon' }, {});
  t.match(next.warnings, [/^rejected .*observed-at/, /^Cpus\.Cores was left out of 1 record/]);
  t.strictSame(latest('web1').Cpus, [{ Cores: 4 }]);
  await push({}, {}, {}, {});
  t.strictSame(await site.json('review', 'list'), [], 'a good snapshot closes the notices');
});

t.test('an alert with a value that does not fit is rejected', async (t) => {
  const site = new CommandSite(t);
  site.write(
    'm.xml',
    `<integration><target_entities><source_instance query-name="*"><target_entity name="TroubleTicket" key="Root['id']">
      <target_mapping name="name" value="Root['id']"/><target_mapping name="resolved" datatype="BOOLEAN" value="Root['ok']"/>
    </target_entity></source_instance></target_entities></integration>`,
  );
  site.write('alerts.csv', 'id,ok\ndisk,recovered\n');
  t.match(await site.run('mapping', 'preview', 'm.xml', 'alerts.csv'), /REJECTED: .*resolved: /);
});
