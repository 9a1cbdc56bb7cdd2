/**
 * The agent's advice within a warning, a source's failure or a ticket. These also quote files, servers and people, so
 * each pattern has the agent's own words, at a place where the agent puts them.
 */
const ADVICE = [
  // Whole warnings that hold nothing but figures.
  /^(?:\d|and \d|the brake |the daemon |this run |unless it )[a-z\d ,;]+"[a-z\d -]+"$/i,
  /(?<!^rejected .*)It is held\. See "review show \w+"\.$/is,
  /Mend the mapping, or give it up with "staging discard \d+"\.$/,
  /(?<=\n)Mend the data or the mapping, and push or replay\. If this is as it should be, "review dismiss \w+"\.$/,
  /(?<=\n)See "review (?:show \w+", then approve or dismiss it|list --kind failed")\.$/,
  /^(?:At least )?[\d,]+ items? in "review list"/,
];

export function aroundAdvice(text: string): [before: string, advice: string, after: string] {
  for (const pattern of ADVICE) {
    const found = pattern.exec(text);
    if (found) return [text.slice(0, found.index), found[0], text.slice(found.index + found[0].length)];
  }
  return [text, '', ''];
}
