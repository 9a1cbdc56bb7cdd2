/** "HostName " looks like "HostName", but identifies nothing. `path` has dots between its names. */
export const hasStraySpace = (path: string): boolean => path.split('.').some((name) => name !== name.trim());
