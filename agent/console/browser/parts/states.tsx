import { type ComponentChildren, toChildArray } from 'preact';
import { Failure, refresh } from '../lib/api.js';
import { phrasesOf } from '../lib/commands.js';
import type { Query } from '../lib/query.js';
import { Icon } from './icon.js';
import type { Tone } from './text.js';

/** The agent's words. Where they name a command that has a screen, they link to the screen. */
export const Message = ({ text }: { text: string }) => (
  <>
    {phrasesOf(text).map((phrase, position) =>
      typeof phrase === 'string' ? (
        phrase
      ) : (
        <a key={position} href={phrase.address}>
          {phrase.words}
        </a>
      ),
    )}
  </>
);

const withLinks = (children: ComponentChildren) =>
  toChildArray(children).map((child) => (typeof child === 'string' ? <Message text={child} /> : child));

interface NoticeProps {
  tone: Tone;
  aside?: ComponentChildren;
  children: ComponentChildren;
}

export const Notice = ({ tone, aside, children }: NoticeProps) => (
  <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : undefined}>
    <Icon name={tone === 'good' ? 'check' : tone === 'bad' || tone === 'warn' ? 'alert' : 'info'} />
    <div>{withLinks(children)}</div>
    {aside}
  </div>
);

export const errorText = (error: Error): string =>
  error instanceof Failure && error.hint ? `${error.message} ${error.hint}` : error.message;

export const ErrorNotice = ({ error }: { error: Error | undefined }) =>
  error ? <Notice tone="bad">{errorText(error)}</Notice> : null;

export const Empty = ({ title, children }: { title: string; children?: ComponentChildren }) => (
  <div class="empty">
    <strong>{title}</strong>
    {children && <div>{withLinks(children)}</div>}
  </div>
);

const Loading = () => (
  <div class="loading" role="status" aria-label="Loading" aria-busy="true">
    <i />
    <i />
    <i />
  </div>
);

const isGone = (error: Error | undefined) => error instanceof Failure && error.code === 'NOT_FOUND';

interface LoadedProps<T> {
  query: Query<T>;
  /** In place of the daemon's words, when the thing is not there. */
  missing?: ComponentChildren;
  children(data: T): ComponentChildren;
}

/** If only a reload fails, what was read before stays, and the frame says that the daemon does not answer. */
export function Loaded<T>({ query: { data, error, isOutdated }, missing, children }: LoadedProps<T>) {
  if (error && isGone(error)) return <>{missing ?? <Empty title="Not found">{error.message}</Empty>}</>;
  if (data !== undefined) {
    return (
      <div class="loaded" aria-busy={isOutdated}>
        {error instanceof Failure && error.code !== 'UNREACHABLE' && <ErrorNotice error={error} />}
        {children(data)}
      </div>
    );
  }
  if (!error) return <Loading />;
  return (
    <div class="empty" role="alert">
      <strong>This could not be loaded</strong>
      <div>
        <Message text={errorText(error)} />
      </div>
      <button type="button" onClick={refresh}>
        Try again
      </button>
    </div>
  );
}
