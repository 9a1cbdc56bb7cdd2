/** Where a run came from, in a few words: `hosts.csv and 2 more`. */
export const describeOrigins = ({ origins, originCount }: { origins: string[]; originCount: number }): string =>
  originCount > 2 ? `${origins[0]} and ${originCount - 1} more` : origins.join(', ');
