import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { checkFile } from '../../dist/agent/authoring/check-file.js';
import { parseModel } from '../../dist/agent/identity/parse-model.js';
import { DATATYPES } from '../../dist/agent/mapping/datatypes.js';
import { childrenNamed, parseXml, XmlChecker } from '../../dist/agent/support/xml.js';
import { projectRoot, Site } from '../support/command.js';
import { runGroovy } from '../support/groovy.js';

const stock = (name) => join(projectRoot, 'mappings', name);
const xmlIn = (file) => parseXml(readFileSync(file, 'utf8'), file);
const model = parseModel(readFileSync(stock('model.xml'), 'utf8'), 'model.xml');
const check = (file) => checkFile(file, () => model);

const SCHEMAS = {
  integration: stock('mapping.xsd'),
  model: stock('model.xsd'),
  smax: stock('targets/cmdb.xsd'),
  netbox: stock('targets/cmdb.xsd'),
  servicenow: stock('targets/cmdb.xsd'),
  kafka: stock('targets/kafka.xsd'),
};

/** Valid documents that use every type of their schema, with no two elements of one name on a line. */
const COMPLETE = {
  integration: `<integration>
    <info><source name="UCMDB" vendor="HP"/></info>
    <import><scriptFile path="Lib.js"/></import>
    <lookup name="Env" otherwise="keep"><entry from="" to="x"/></lookup>
    <target_entities><source_instance query-name="q"><column name="a" label="A" optional="true"/>
      <for-each-source-entity source-entities="Root.a" var-name="a"><target_entity name="Device" key="a">
        <target_mapping name="Owner" datatype="STRING" value="1"/><target_relation type="Uses" key="1"/>
        <for-each-source-entity source-entities="Root.b"><target_entity name="Cpu">
          <for-each-source-entity source-entities="Root.c"/>
        </target_entity></for-each-source-entity>
      </target_entity></for-each-source-entity>
    </source_instance></target_entities></integration>`,
  model: `<model><relation name="Uses"/>
    <class name="Device"><identifier attribute="Id" rank="1" type="text"/><attribute name="Owner"/>
      <precedence source="a" priority="-5"/></class>
    <ignore-list name="junk"><value>x</value><pattern>y</pattern></ignore-list>
    <value-table name="makers"><normal value="HP"><alias>HP Inc.</alias></normal></value-table></model>`,
  smax: `<smax><class name="Device"><missing field="Gone" value="yes"/><merged field="Spare" value="yes"/>
    <field name="HostName" write="always"><lookup type="Person" by="Upn"/></field>
    <sub-records name="Cpus" item="Cpu"><field name="CpuId" max-length="5"/></sub-records></class>
    <relation type="Uses" from="Device" to="Device" name="DeviceUsesDevice"/></smax>`,
  get netbox() {
    return this.smax
      .replaceAll('smax>', 'netbox>')
      .replace(/(field|item|by)="\w+"|"(Cpus|CpuId|Person|DeviceUsesDevice)"/g, (name) => name.toLowerCase())
      .replace('name="HostName"', 'name="name" from="HostName"');
  },
  get servicenow() {
    return this.netbox.replaceAll('netbox>', 'servicenow>');
  },
  kafka: `<kafka><column name="id" value="Change.id"/>
    <class name="Device"><column name="host" label="Host" value="Root['HostName']" datatype="STRING"/></class></kafka>`,
};

const MISTAKES = [
  ['integration', 'datatype="STRING"', 'datatype="TEXT"'],
  ['integration', ' value="1"', ''],
  ['integration', 'query-name="q"', 'query-name=" "'],
  ['integration', 'var-name="a"', 'var-name="a b"'],
  ['integration', '<target_relation', '<target_relations'],
  ['integration', 'otherwise="keep"', 'otherwise="guess"'],
  ['model', 'rank="1"', 'rank="10"'],
  ['model', 'type="text"', 'kind="text"'],
  ['model', 'priority="-5"', 'priority="high"'],
  ['smax', 'write="always"', 'write="never"'],
  ['smax', 'max-length="5"', 'max-length="0"'],
  ['smax', 'item="Cpu"', 'item="a cpu"'],
  ['kafka', 'datatype="STRING"', 'datatype="STRING_LIST"'],
  ['kafka', 'label="Host"', 'label=" "'],
];

// Compiled statically, since Java 17 hides the validator's own classes from Groovy's reflection.
const VALIDATE_EACH_LINE = String.raw`
  import javax.xml.validation.SchemaFactory
  import javax.xml.transform.stream.StreamSource
  @groovy.transform.CompileStatic String verdict(String schemaFile, String file) {
    def schema = SchemaFactory.newInstance('http://www.w3.org/2001/XMLSchema').newSchema(new File(schemaFile))
    try { schema.newValidator().validate(new StreamSource(new File(file))); 'valid' }
    catch (org.xml.sax.SAXException error) { error.getMessage() }
  }
  new File(args[0]).splitEachLine('\t') { println verdict(it[0], it[1]) }`;

function siteWithScript(t) {
  const site = new Site(t);
  site.write('Lib.js', 'export const one = () => 1;');
  return site;
}

t.test("Java's validator and our checker accept the stock files, and refuse wrong ones", async (t) => {
  const site = siteWithScript(t);
  const shipped = readdirSync(stock(''), { recursive: true })
    .map(stock)
    .filter((file) => file.endsWith('.xml') && xmlIn(file).name in SCHEMAS);
  t.ok(shipped.length >= 4);
  for (const file of shipped) {
    const { name, attributes } = xmlIn(file);
    t.equal(
      join(dirname(file), attributes['xsi:noNamespaceSchemaLocation'] ?? ''),
      SCHEMAS[name],
      `${file} names its schema`,
    );
  }
  const valid = [...shipped, ...Object.entries(COMPLETE).map(([name, text]) => site.write(`${name}.xml`, text))];
  const wrong = MISTAKES.map(([name, from, to], at) => site.write(`wrong-${at}.xml`, COMPLETE[name].replace(from, to)));
  const jobs = [...valid, ...wrong].map((file) => `${SCHEMAS[xmlIn(file).name]}\t${file}`);
  const verdicts = runGroovy(t, VALIDATE_EACH_LINE, jobs);
  for (const file of valid) t.strictSame([verdicts.shift(), await check(file)], ['valid', []], file);
  for (const [at, file] of wrong.entries()) {
    t.match(verdicts.shift(), /^cvc-/, MISTAKES[at].join(' '));
    t.not((await check(file)).length, 0);
  }
});

t.test('each schema allows the very attributes, children and choices that the checker does', async (t) => {
  const site = siteWithScript(t);
  const shapes = t.capture(XmlChecker.prototype, 'expect', XmlChecker.prototype.expect);
  const choices = t.capture(XmlChecker.prototype, 'choice', XmlChecker.prototype.choice);
  const namesOf = (elements) => elements.map(({ attributes }) => attributes.name).sort();

  for (const [root, schemaFile] of Object.entries(SCHEMAS)) {
    const file = site.write(`${root}.xml`, COMPLETE[root]);
    await check(file);
    const [shapeCalls, choiceCalls] = [shapes.args(), choices.args()];
    const schema = xmlIn(schemaFile);
    const typeNamed = (name) =>
      schema.children.find((type) => type.name !== 'element' && type.attributes.name === name);
    const visited = new Set();

    const visit = (element, type) => {
      visited.add(type);
      const isAboutIt = ([{ name, line }]) => name === element.name && line === element.line;
      const [, { required = [], optional = [], children = [] }] = shapeCalls.find(isAboutIt);
      const attributes = childrenNamed(type, 'attribute');
      const parts = childrenNamed(type, 'choice').flatMap((choice) => choice.children);
      const needed = attributes.filter(({ attributes: { use, type } }) => use === 'required' && type !== 'xs:string');
      const offered = attributes.flatMap(({ attributes: { name, type } }) => {
        const values = childrenNamed(typeNamed(type)?.children[0] ?? element, 'enumeration');
        return values.length > 0 ? `${name}: ${values.map((value) => value.attributes.value).sort()}` : [];
      });
      const allowed = choiceCalls.filter(isAboutIt).map(([, name, values]) => [name, values]);
      if (element.name === 'target_mapping') allowed.push(['datatype', [...DATATYPES.keys()]]);
      t.strictSame(
        [namesOf(attributes), namesOf(needed), namesOf(parts), offered.sort()],
        [
          [...required, ...optional],
          required,
          children,
          allowed.map(([name, values]) => `${name}: ${values.toSorted()}`),
        ].map((names) => names.toSorted()),
        `${root}: ${type.attributes.name}`,
      );
      t.ok(
        [...attributes, ...parts].every((part) => part.children[0].children[0].text),
        'all is documented',
      );
      for (const child of element.children) {
        const childType = typeNamed(parts.find((part) => part.attributes.name === child.name).attributes.type);
        if (childType) visit(child, childType);
      }
    };

    visit(
      xmlIn(file),
      typeNamed(childrenNamed(schema, 'element').find(({ attributes }) => attributes.name === root).attributes.type),
    );
    t.strictSame(namesOf([...visited]), namesOf(childrenNamed(schema, 'complexType')), 'every type was compared');
  }
});
