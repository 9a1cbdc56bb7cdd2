/** The first few files, queries or topics that a run's chunks came from, and how many there are. */
export interface Origins {
  origins: string[];
  originCount: number;
  /** Only some of the chunks were looked at. */
  mayHaveMoreOrigins?: boolean;
}

/** Where a run came from, in a few words: `hosts.csv and 2 more`. */
export function describeOrigins({ origins, originCount, mayHaveMoreOrigins }: Origins): string {
  if (mayHaveMoreOrigins) return `${origins[0]} and at least ${originCount - 1} more`;
  return originCount > 2 ? `${origins[0]} and ${originCount - 1} more` : origins.join(', ');
}
