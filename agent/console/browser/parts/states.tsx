import { type ComponentChildren, createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { aroundAdvice } from '../lib/advice.js';
import { Failure, refresh } from '../lib/api.js';
import { phrasesOf } from '../lib/commands.js';
import type { Query } from '../lib/query.js';
import { Icon } from './icon.js';
import type { Tone } from './text.js';

/** The agent's words, never a person's or a target's. Where they name a command that has a screen, they link to the screen. */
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

/** A message that may quote anybody. Only the agent's own advice in it may become a link. */
export function Quoting({ text }: { text: string }) {
  const [before, advice, after] = aroundAdvice(text);
  return (
    <>
      {before}
      <Message text={advice} />
      {after}
    </>
  );
}

interface NoticeProps {
  tone: Tone;
  aside?: ComponentChildren;
  children: ComponentChildren;
}

export const Notice = ({ tone, aside, children }: NoticeProps) => (
  <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : undefined}>
    <Icon name={tone === 'good' ? 'check' : tone === 'bad' || tone === 'warn' ? 'alert' : 'info'} />
    <div>{children}</div>
    {aside}
  </div>
);

/** Only the hint is surely the agent's: the message may quote anybody. */
export const ErrorText = ({ error }: { error: Error }) => (
  <>
    {error.message}
    {error instanceof Failure && error.hint && <Message text={` ${error.hint}`} />}
  </>
);

export function ErrorNotice({ error, onRetry }: { error: Error | undefined; onRetry?(): void }) {
  const retry = onRetry && (
    <span class="actions">
      <button type="button" class="small" onClick={onRetry}>
        Try again
      </button>
    </span>
  );
  return error ? (
    <Notice tone="bad" aside={retry}>
      <ErrorText error={error} />
    </Notice>
  ) : null;
}

export const Empty = ({ title, children }: { title: string; children?: ComponentChildren }) => (
  <div class="empty">
    <strong>{title}</strong>
    {children && <div>{children}</div>}
  </div>
);

const Loading = () => (
  <div class="loading" role="status" aria-label="Loading" aria-busy="true">
    <i />
    <i />
    <i />
  </div>
);

const ABOVE_ROLE = ['READ_ONLY', 'NOT_ADMIN', 'NOT_OWNER'];

const isGone = (error: Error | undefined) => error instanceof Failure && error.code === 'NOT_FOUND';

/** The error that a form shows, which a preview within it need not repeat. */
export const ShownError = createContext<Error | undefined>(undefined);

interface LoadedProps<T> {
  query: Query<T>;
  /** In place of the daemon's words, when the thing is not there. */
  missing?: ComponentChildren;
  /** For a query that does not follow changes. */
  onRetry?(): void;
  children(data: T): ComponentChildren;
}

/** If only a reload fails, what was read before stays, and the frame says that the daemon does not answer. */
export function Loaded<T>({
  query: { data, error, isOutdated },
  missing,
  onRetry = refresh,
  children,
}: LoadedProps<T>) {
  const shown = useContext(ShownError);
  if (error && error.message === shown?.message) return null;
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
  if (error instanceof Failure && ABOVE_ROLE.includes(error.code))
    return <Empty title="Not for your role">{error.message}</Empty>;
  return (
    <div class="empty" role="alert">
      <strong>This could not be loaded</strong>
      <div>
        <ErrorText error={error} />
      </div>
      <button type="button" onClick={onRetry}>
        Try again
      </button>
    </div>
  );
}
