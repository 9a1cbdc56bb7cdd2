import type { ComponentChildren } from 'preact';
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks';
import { type Role, suffices } from '../../support/roles.js';
import { listOf } from '../../support/text.js';
import type { SignedIn } from '../sign-in-routes.js';
import { signOut } from './lib/api.js';
import { unsavedNames } from './lib/drafts.js';
import { useQuery } from './lib/query.js';
import { go, href, useRoute } from './lib/route.js';
import { isLowerBound, openQuestions, StatusContext } from './lib/status.js';
import { titled } from './lib/words.js';
import { DialogOutlet, FormDialog, openDialog } from './parts/dialog.js';
import { Icon, type IconName } from './parts/icon.js';
import { Count, View } from './parts/layout.js';
import { Empty, ErrorText, Notice } from './parts/states.js';
import { Tasks } from './parts/tasks.js';
import { Toasts, toastError } from './parts/toasts.js';
import { Audit } from './views/audit.js';
import { Channels } from './views/channels/channels.js';
import { Ci } from './views/cis/ci.js';
import { CiList } from './views/cis/ci-list.js';
import { Mapping } from './views/mappings/mapping.js';
import { MappingList } from './views/mappings/mapping-list.js';
import { Overview } from './views/overview/overview.js';
import { Reports } from './views/reports/reports.js';
import { Review } from './views/review/review.js';
import { Chunk } from './views/runs/chunk.js';
import { Run } from './views/runs/run.js';
import { RunList } from './views/runs/run-list.js';
import { Target } from './views/targets/target.js';
import { TargetList } from './views/targets/target-list.js';
import { Tickets } from './views/tickets/tickets.js';
import { Tokens } from './views/tokens.js';

type Section = { title: string; icon: IconName; needs?: Role; view(path: string[]): ComponentChildren };

function runsView([run, chunk]: string[]) {
  if (!/^\d*$/.test(chunk ?? run ?? '')) return <Nowhere />;
  if (chunk) return <Chunk id={Number(chunk)} />;
  return run ? <Run id={Number(run)} /> : <RunList />;
}

const SECTIONS = new Map<string, Section>([
  ['', { title: 'Overview', icon: 'overview', view: () => <Overview /> }],
  ['runs', { title: 'Runs', icon: 'runs', view: runsView }],
  ['cis', { title: 'CIs', icon: 'cis', view: ([ref]) => (ref ? <Ci reference={ref} /> : <CiList />) }],
  ['review', { title: 'Review', icon: 'review', view: ([tab]) => <Review tab={tab} /> }],
  ['reports', { title: 'Reports', icon: 'reports', view: ([name]) => <Reports name={name} /> }],
  [
    'targets',
    {
      title: 'Targets',
      icon: 'targets',
      view: ([name, tab]) => (name ? <Target name={name} tab={tab} /> : <TargetList />),
    },
  ],
  [
    'mappings',
    { title: 'Mappings', icon: 'mappings', view: ([name]) => (name ? <Mapping name={name} /> : <MappingList />) },
  ],
  ['tickets', { title: 'Tickets', icon: 'tickets', view: ([tab]) => <Tickets tab={tab} /> }],
  ['channels', { title: 'Channels', icon: 'channels', view: () => <Channels /> }],
  ['tokens', { title: 'Tokens', icon: 'tokens', needs: 'owner', view: () => <Tokens /> }],
  ['audit', { title: 'Audit', icon: 'audit', needs: 'admin', view: () => <Audit /> }],
]);

function search(): void {
  const field = document.querySelector<HTMLInputElement>('input[type=search]');
  if (field) field.select();
  else go(href(['cis']));
}

function onKey(event: KeyboardEvent): void {
  const isTyping =
    event.target instanceof Element && event.target.closest('input, textarea, select, dialog, .cm-editor');
  if (event.key !== '/' || event.ctrlKey || event.metaKey || isTyping) return;
  event.preventDefault();
  search();
}

function askToSignOut(): void {
  const unsaved = unsavedNames();
  if (unsaved.length === 0) return void signOut().catch(toastError);
  openDialog(
    <FormDialog title="Sign out?" submit="Discard and sign out" danger onSubmit={signOut}>
      <p>Your unsaved edits of {listOf(unsaved)} will be lost.</p>
    </FormDialog>,
  );
}

/** A fault in one view leaves the others usable. */
function Guarded({ children }: { children: ComponentChildren }) {
  const [fault] = useErrorBoundary(reportError);
  return fault ? <Empty title="This view has failed">{String(fault)}</Empty> : children;
}

const Nowhere = () => (
  <View title="Not found">
    <Empty title="The console has no such page">
      <a href="#/">Go to the overview</a>
    </Empty>
  </View>
);

export function Frame({ who }: { who: SignedIn }) {
  const { path } = useRoute();
  const [section = '', ...rest] = path;
  const place = JSON.stringify(path);
  const status = useQuery('status', {}, { live: true });
  const main = useRef<HTMLElement>(null);
  const counts = new Map(
    status.data && [
      ['review', openQuestions(status.data)],
      ['tickets', status.data.tickets.open],
    ],
  );
  useEffect(() => {
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
  // Each new view starts at its top, with the focus.
  useEffect(() => {
    main.current?.scrollTo(0, 0);
    if (!main.current?.contains(document.activeElement)) main.current?.focus();
  }, [place]);

  return (
    <StatusContext.Provider value={status}>
      <div class="frame">
        <aside>
          <a class="brand" href="#/">
            <img src="console/assets/icon.svg" alt="" />
            cmdb-bridge
          </a>
          <button type="button" class="search" onClick={() => (section === 'cis' ? search() : go(href(['cis'])))}>
            <Icon name="search" />
            Find a CI <kbd>/</kbd>
          </button>
          <nav aria-label="Views">
            {[...SECTIONS]
              .filter(([, { needs = 'viewer' }]) => suffices(who.role, needs))
              .map(([name, { title, icon }]) => (
                <a key={name} href={href([name])} aria-current={name === section ? 'page' : undefined}>
                  <Icon name={icon} />
                  {title}
                  <Count value={counts.get(name)} isLowerBound={name === 'review' && isLowerBound(status.data, name)} />
                </a>
              ))}
          </nav>
          <Tasks />
          <div class="who">
            <div>
              <strong>{who.name}</strong>
              <small>{titled(who.role)}</small>
            </div>
            <button type="button" class="bare" aria-label="Sign out" title="Sign out" onClick={askToSignOut}>
              <Icon name="leave" />
            </button>
          </div>
        </aside>
        <main ref={main} tabIndex={-1}>
          {status.error && status.data && (
            <Notice tone="bad">
              <ErrorText error={status.error} /> What you see may be out of date.
            </Notice>
          )}
          <Guarded key={place}>{SECTIONS.get(section)?.view(rest) ?? <Nowhere />}</Guarded>
        </main>
      </div>
      <DialogOutlet />
      <Toasts />
    </StatusContext.Provider>
  );
}
