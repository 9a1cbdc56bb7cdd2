import type { ComponentChildren, VNode } from 'preact';
import type { Progress } from '../../../sync/core/context.js';
import type { CallOptions } from '../lib/api.js';
import { onSessionEnd } from '../lib/session-end.js';
import { Store, useStore } from '../lib/store.js';
import { count, titled } from '../lib/words.js';
import { Close, Dialog, isDialogShown, openDialog } from './dialog.js';
import { type Outcome, RunReport } from './report.js';
import { ErrorNotice } from './states.js';

interface TaskState {
  progress?: Progress;
  outcome?: Outcome;
  error?: Error;
}

interface Task {
  title: string;
  state: Store<TaskState>;
  /** What a person may want to do once it has succeeded. */
  next?: VNode | false | ((outcome: Outcome) => ComponentChildren);
}

/** The tasks under way, and those whose outcome nobody has seen. */
const tasks = new Store<{ task: Task; dialog: VNode }[]>([]);
onSessionEnd(() => tasks.set([]));

const forget = (task: Task) => tasks.set(tasks.value.filter((other) => other.task !== task));

/** Long work, with its progress and then its report. It goes on if its dialog is closed. */
export function startTask(title: string, run: (options: CallOptions) => Promise<Outcome>, next?: Task['next']): void {
  const task: Task = { title, state: new Store({}), next };
  const dialog = <TaskDialog task={task} />;
  tasks.set([...tasks.value, { task, dialog }]);
  openDialog(dialog);
  const end = (state: TaskState) => {
    task.state.set(state);
    if (isDialogShown(dialog)) forget(task);
  };
  run({ onProgress: (progress) => task.state.set({ progress }) }).then(
    (outcome) => end({ outcome }),
    (error) => end({ error }),
  );
}

function progressText(progress: Progress | undefined): string {
  if (!progress) return 'Starting';
  return `${titled(progress.stage)}: ${count(progress.done)}${progress.total ? ` of ${count(progress.total)}` : ''}`;
}

export const ProgressBar = ({ progress }: { progress: Progress | undefined }) => (
  <span class="progress">
    <span>{progressText(progress)}</span>
    {progress?.total ? <progress value={progress.done} max={progress.total} /> : <progress key="unknown" />}
  </span>
);

function TaskDialog({ task }: { task: Task }) {
  const { progress, outcome, error } = useStore(task.state);
  const isOver = outcome ?? error;
  return (
    <Dialog title={task.title} wide>
      <div class="body" aria-live="polite">
        {!isOver && <ProgressBar progress={progress} />}
        <ErrorNotice error={error} />
        {outcome && <RunReport outcome={outcome} />}
      </div>
      <footer>
        <Close>{isOver ? 'Close' : 'Go on in the background'}</Close>
        {outcome && (typeof task.next === 'function' ? task.next(outcome) : task.next)}
      </footer>
    </Dialog>
  );
}

function TaskButton({ task, dialog }: { task: Task; dialog: VNode }) {
  const { progress, outcome, error } = useStore(task.state);
  const open = () => {
    openDialog(dialog);
    if (outcome ?? error) forget(task);
  };
  return (
    <button type="button" class="task" onClick={open}>
      <strong>{task.title}</strong>
      {!outcome && !error && <ProgressBar progress={progress} />}
      {outcome && <span class="good toned">Done: see the report</span>}
      {error && <span class="bad toned">Failed: see why</span>}
    </button>
  );
}

export const Tasks = () => (
  <div class="tasks">
    {useStore(tasks).map((entry) => (
      <TaskButton key={entry.task} {...entry} />
    ))}
  </div>
);
