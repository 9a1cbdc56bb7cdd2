// XML as whole lines, so that a merge keeps its layout. It need not be well-formed, since an edit may be half done.

/** A comment, CDATA or a tag. */
const MARKUP = /<!--.*?-->|<!\[CDATA\[.*?]]>|<\/?[A-Za-z](?:"[^"]*"|'[^']*'|[^"'<>])*>/gs;
/** Stands for a line break while lines are joined. XML cannot hold it. */
const BREAK = '\0';

/** The lines, with those of a wrapped tag or comment as one. */
export const withWholeMarkup = (lines: string[]): string[] =>
  lines
    .join(BREAK)
    .replace(MARKUP, (markup) => markup.replaceAll(BREAK, '\n'))
    .split(BREAK);

const tagsOf = (line: string) => (line.match(MARKUP) ?? []).filter((markup) => !markup.startsWith('<!'));
const isEndTag = (tag: string) => tag.startsWith('</');

/** Each tag that starts in a line, with the attribute that names it, and its key. */
const elementsIn = (line: string) =>
  tagsOf(line)
    .filter((tag) => !isEndTag(tag))
    .map((tag) => {
      const given = Array.from(tag.matchAll(/([\w-]+)\s*=\s*(["'])(.*?)\2/gs), ([, name, , value]) => ({
        name,
        value,
      }));
      const find = (wanted: string) => given.find(({ name }) => name === wanted);
      const naming = find('name') ?? find('query-name') ?? find('type') ?? given[0];
      return { name: JSON.stringify([/[\w:-]+/.exec(tag)?.[0], naming]), key: find('key')?.value ?? '' };
    });

export const namesIn = (line: string): string[] => elementsIn(line).map(({ name }) => name);

/** What a line is about. Two entities of one class differ by their keys. */
export const headsOf = (line: string): string[] => elementsIn(line).map(({ name, key }) => name + key);

export const headOf = (line: string): string => headsOf(line).join() || line.trim();

/** How many more elements the line opens than it closes. */
const depthChangeOf = (line: string): number =>
  tagsOf(line).reduce((sum, tag) => sum + (isEndTag(tag) ? -1 : Number(!tag.endsWith('/>'))), 0);

/** An element that spans lines, or else one line, which is then all in `start`. */
export interface Block {
  start: string;
  inside: string[];
  /** Its last line, if it has been closed. */
  end: string[];
}

export const linesOf = ({ start, inside, end }: Block): string[] => [start, ...inside, ...end];

/** The outermost blocks. */
export function blocksOf(lines: string[]): Block[] {
  const blocks: Block[] = [];
  let depth = 0;
  for (const line of lines) {
    const open = depth > 0 ? blocks.at(-1) : undefined;
    depth = Math.max(0, depth + depthChangeOf(line));
    if (open) open[depth > 0 ? 'inside' : 'end'].push(line);
    else blocks.push({ start: line, inside: [], end: [] });
  }
  return blocks;
}
