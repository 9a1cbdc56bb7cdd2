import { useState } from 'preact/hooks';
import type { Value } from '../../../../identity/types.js';
import { call, change } from '../../lib/api.js';
import { go, href } from '../../lib/route.js';
import { asChoices, Checkbox, Entries, Field } from '../../parts/controls.js';
import { FormDialog, openDialog } from '../../parts/dialog.js';
import { LABELS, rethrowInFormTerms } from './form-terms.js';
import { asSettings, type PairRow, problemsOf } from './pair-rows.js';
import { PairLists } from './pairs.js';
import { Trial } from './trial.js';

type Settings = Record<string, Value>;

const shapeOf = (entries: Entries): Settings => ({
  ...entries.given('mapping', 'organizationId', 'projectId', 'requestReceivedTime'),
  processAsList: entries.has('processAsList'),
});

function rabbitmqSettings(entries: Entries, pairs: PairRow[]): Settings {
  const [user, password] = ['username', 'password'].map((name) => encodeURIComponent(entries.text(name)));
  const url = entries
    .text('url')
    .trim()
    .replace('://', user ? `://${user}:${password}@` : '://');
  const allowPlaintext = entries.has('allowPlaintext');
  return { url, allowPlaintext, ...entries.given('projectName'), ...shapeOf(entries), ...asSettings(pairs) };
}

function kafkaSettings(entries: Entries): Settings {
  const sasl = {
    mechanism: entries.text('mechanism'),
    username: entries.text('username'),
    password: entries.text('password'),
  };
  return {
    ...entries.given('mapping', 'topic', 'groupId'),
    brokers: entries
      .text('brokers')
      .split(/[\s,]+/)
      .filter(Boolean),
    tls: entries.has('tls'),
    ...(sasl.mechanism && { sasl }),
  };
}

const Login = () => (
  <>
    <Field name="username" label={LABELS['sasl.username']} />
    <Field name="password" label={LABELS['sasl.password']} kind="password" />
  </>
);

const RabbitmqFields = () => (
  <>
    <div class="fields">
      <Field name="url" label={LABELS.url} kind="code" required placeholder="amqps://mq.example.com" />
      <Login />
      <Field name="requestReceivedTime" label={LABELS.requestReceivedTime} kind="code" placeholder="Optional" />
    </div>
    <div class="fields">
      <Field name="organizationId" label={LABELS.organizationId} required />
      <Field name="projectId" label={LABELS.projectId} placeholder="None for a generic channel" />
      <Field name="projectName" label={LABELS.projectName} placeholder="With a project id" />
      <div class="ticks">
        <Checkbox name="allowPlaintext" label={LABELS.allowPlaintext} />
        <Checkbox name="processAsList" label={LABELS.processAsList} />
      </div>
    </div>
  </>
);

const KafkaFields = () => (
  <>
    <div class="fields">
      <Field
        name="brokers"
        label={LABELS.brokers}
        kind="code"
        required
        placeholder="kafka1.example.com:9093"
        help="With commas between."
      />
      <Field name="topic" label={LABELS.topic} kind="code" required />
      <Field name="groupId" label={LABELS.groupId} kind="code" placeholder="Optional" />
      <div class="ticks">
        <Checkbox name="tls" label={LABELS.tls} initial />
      </div>
    </div>
    <div class="fields">
      <Field
        name="mechanism"
        label={LABELS.sasl}
        choices={[['', 'None'], ...asChoices(['scram-sha-512', 'scram-sha-256', 'plain'])]}
      />
      <Login />
    </div>
  </>
);

function NewChannel({ mappings }: { mappings: string[] }) {
  const [pairs, setPairs] = useState<PairRow[]>([]);
  const [entries, setEntries] = useState<Entries>();
  const isKafka = entries?.text('type') === 'kafka';
  const create = async (entries: Entries) => {
    const name = entries.text('name');
    const problems = isKafka ? [] : problemsOf(pairs);
    if (problems.length > 0) throw new Error(problems.join('\n'));
    const own = isKafka ? kafkaSettings(entries) : rabbitmqSettings(entries, pairs);
    await change('channel-create', {
      name,
      probe: true,
      settings: { type: entries.text('type'), priority: Number(entries.text('priority')), ...own },
    }).catch(rethrowInFormTerms(pairs));
    go(href(['channels'], { channel: name }));
    return `${name} is created.`;
  };
  const follow = ({ currentTarget }: { currentTarget: HTMLElement }) => {
    const form = currentTarget.closest('form');
    if (form) setEntries(new Entries(form));
  };
  return (
    <FormDialog title="New channel" submit="Create" wide onSubmit={create}>
      <div class="stack" onInput={follow}>
        <div class="fields">
          <Field name="name" label={LABELS.name} required />
          <Field
            name="type"
            label={LABELS.type}
            choices={[
              ['rabbitmq', 'RabbitMQ'],
              ['kafka', 'Kafka'],
            ]}
          />
          <Field
            name="mapping"
            label={LABELS.mapping}
            choices={[['', 'None: native records'], ...asChoices(mappings)]}
          />
          <Field name="priority" label={LABELS.priority} kind="number" initial="100" required />
        </div>
        {isKafka ? <KafkaFields /> : <RabbitmqFields />}
      </div>
      {isKafka ? (
        <Trial settings={entries?.given('type', 'mapping', 'topic')} />
      ) : (
        <Trial settings={entries && shapeOf(entries)} rows={pairs}>
          <PairLists rows={pairs} onChange={setPairs} />
        </Trial>
      )}
    </FormDialog>
  );
}

export async function askForChannel(): Promise<void> {
  const { rows } = await call('mapping-list', {});
  openDialog(<NewChannel mappings={rows.map(({ name }) => name)} />);
}
