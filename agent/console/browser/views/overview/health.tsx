import type { ComponentChildren } from 'preact';
import type { TaskName } from '../../../../health/task-troubles.js';
import { href } from '../../lib/route.js';
import { isLowerBound, type SourceStatus, type Status } from '../../lib/status.js';
import { plural } from '../../lib/words.js';
import { Icon } from '../../parts/icon.js';
import { Message, Notice, Quoting } from '../../parts/states.js';
import type { Tone } from '../../parts/text.js';

type Trouble = [tone: Tone, subject: string, text: ComponentChildren, address?: string];

/** For words that may name a command. What a target has said stays text. */
const linked = (text: string | undefined) => text && <Message text={text} />;

const troublesOfSource = ({ name, failure, stuck, brokenEdit, stale }: SourceStatus): Trouble[] => [
  ['bad', name, failure && <Quoting text={failure.message} />, href(['runs'], { source: name })],
  ['bad', name, stuck && <Quoting text={stuck} />, href(['runs'], { source: name })],
  [
    'warn',
    name,
    brokenEdit && `The last good mapping is in force, since the saved one is broken: ${brokenEdit}`,
    href(['mappings']),
  ],
  ['warn', name, stale && 'It is stale, so its values give way to fresher ones.'],
];

const TASK_LABELS: Record<TaskName, string> = {
  sync: 'Staged runs',
  'store-check': 'Store',
  'staging-retention': 'Expired runs',
  'ticket-retention': 'Expired tickets',
  'event-queue': 'Event queue',
  'event-retention': 'Expired events',
  'daily-figures': 'Daily figures',
  'set-aside': 'Failed work',
};

type Reported = Status['troubles'][number];

/** The return type makes the compiler ask for a case for each kind. */
function shownTrouble({ kind, subject = '', message, item }: Reported): Trouble {
  switch (kind) {
    case 'disk-short':
      return ['bad', 'Disk', linked(message)];
    case 'source-failing':
    case 'source-silent':
    case 'source-stuck':
    case 'source-behind':
      return ['bad', subject, linked(message), href(['runs'], { source: subject })];
    case 'target-stuck':
    case 'target-behind':
      return ['bad', subject, message, href(['targets', subject])];
    case 'task-failing':
      return [
        'bad',
        TASK_LABELS[subject as TaskName],
        linked(message),
        item && href(['review'], { kind: 'failed', item }),
      ];
  }
}

/** A failing source shows here at once, whereas `status` lists it among its troubles only once it has lasted. */
const SHOWN_ALREADY = ['source-failing', 'source-stuck', 'target-stuck'];

function troublesOf({ sources, targets, review, events, escalation, warnings, ...status }: Status): Trouble[] {
  const lanes = [...events.subscribers, ...escalation.pools];
  const deadLetters = lanes.reduce((sum, lane) => sum + lane.deadLetters, 0);
  const failing = lanes.filter(({ failure, backlog }) => failure && backlog > 0).length;
  const { retirement = 0, 'mass-change': heldRuns = 0 } = review;
  const { error } = events.queue;
  const troubles: Trouble[] = [
    ...status.troubles.filter(({ kind }) => !SHOWN_ALREADY.includes(kind)).map(shownTrouble),
    ...sources.flatMap(troublesOfSource),
    ...targets.flatMap(({ name, failure, refused, refusals, ...target }): Trouble[] => [
      ['bad', name, failure?.message, href(['targets', name])],
      [
        'warn',
        name,
        refused > 0 &&
          `It has refused ${isLowerBound(target, 'refused') ? 'at least ' : ''}${plural(refused, 'CI')}${refused > 1 ? ', such as' : ':'} ${refusals[0]}`,
        href(['targets', name, 'refused']),
      ],
    ]),
    [
      'warn',
      'Review',
      retirement > 0 && `${plural(retirement, 'held retirement waits', 'held retirements wait')} for a decision.`,
      href(['review'], { kind: 'retirement' }),
    ],
    [
      'warn',
      'Review',
      heldRuns > 0 && `${plural(heldRuns, 'held run waits', 'held runs wait')} for a decision.`,
      href(['review'], { kind: 'mass-change' }),
    ],
    [
      'bad',
      'Events',
      error > 0 && `${plural(error, 'row')} of the inbound queue failed.`,
      href(['tickets', 'queue'], { state: 'Error' }),
    ],
    [
      'bad',
      'Events',
      deadLetters > 0 && `${plural(deadLetters, 'delivery was', 'deliveries were')} given up.`,
      href(['tickets', 'dead-letters']),
    ],
    [
      'warn',
      'Events',
      failing > 0 &&
        `Deliveries to ${plural(failing, 'subscriber or pool', 'subscribers or pools')} are being retried.`,
      href(['tickets', 'pools']),
    ],
    ...warnings.map((warning): Trouble => ['warn', 'Set-up', linked(warning)]),
  ];
  return troubles.filter(([, , text]) => text);
}

export function Health({ status }: { status: Status }) {
  const troubles = troublesOf(status);
  if (troubles.length === 0) {
    return (
      <Notice tone="good">
        <strong>All is well.</strong> No source, target or delivery is failing.
      </Notice>
    );
  }
  return (
    <ul class="card troubles" aria-label="What needs attention">
      {troubles.map(([tone, subject, text, address], position) => (
        <li key={position} class={tone}>
          <Icon name="alert" />
          <strong>{subject}</strong>
          <span>{text}</span>
          {address && <a href={address}>Open</a>}
        </li>
      ))}
    </ul>
  );
}
