import { briefly, isSystemError } from './errors.js';

type Attempt<T> = { value: T; failure?: undefined } | { value?: undefined; failure: string };

/** For work on one record, whose error must not end the work on others. A failing disk still throws. */
export function attempt<T>(work: () => T): Attempt<T> {
  try {
    return { value: work() };
  } catch (error) {
    if (isSystemError(error)) throw error;
    return { failure: briefly(error) };
  }
}
