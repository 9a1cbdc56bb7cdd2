import type { Member } from '../identity/assign-ids.js';
import type { Claim, Part } from '../identity/claim.js';
import type { CiEntry } from './cis.js';
import type { Row, RowBatch } from './job.js';
import type { PackedLinks } from './packed-links.js';
import type { StoredCi } from './records.js';
import type { Codec } from './table-cache.js';

type PackedPart = [
  feed: string,
  ciClass: string,
  origin: Part['origin'],
  attributes: Part['attributes'],
  rest?: Pick<Part, 'observedAt' | 'relations' | 'carried' | 'carriedRelations'>,
];

type PackedClaim = [
  id: number,
  source: string,
  key: string,
  born: number,
  parts: PackedPart[],
  rest?: Pick<Claim, 'gone' | 'deletion' | 'firstChunk' | 'firstRow' | 'firstSeenFrom'>,
];

function packPart(part: Part): PackedPart {
  const { observedAt, relations, carried, carriedRelations } = part;
  const packed: PackedPart = [part.feed, part.class, part.origin, part.attributes];
  if (observedAt !== undefined || relations || carried || carriedRelations)
    packed.push({ observedAt, relations, carried, carriedRelations });
  return packed;
}

function unpackPart(packed: PackedPart): Part {
  const rest = packed[4];
  return {
    feed: packed[0],
    class: packed[1],
    origin: packed[2],
    observedAt: rest?.observedAt,
    attributes: packed[3],
    relations: rest?.relations,
    carried: rest?.carried,
    carriedRelations: rest?.carriedRelations,
  };
}

/** Claims are most of the store, and JSON takes longer over a field's name than over its value. */
export const CLAIM_CODEC: Codec<Claim> = {
  encode({ id, source, key, born, parts, gone, deletion, firstChunk, firstRow, firstSeenFrom }) {
    const packed: PackedClaim = [id, source, key, born, parts.map(packPart)];
    if (gone || deletion || firstChunk !== undefined)
      packed.push({ gone, deletion, firstChunk, firstRow, firstSeenFrom });
    return JSON.stringify(packed);
  },
  decode(text) {
    const packed: PackedClaim = JSON.parse(text);
    const rest = packed[5];
    return {
      id: packed[0],
      source: packed[1],
      key: packed[2],
      parts: packed[4].map(unpackPart),
      born: packed[3],
      gone: rest?.gone,
      deletion: rest?.deletion,
      firstChunk: rest?.firstChunk,
      firstRow: rest?.firstRow,
      firstSeenFrom: rest?.firstSeenFrom,
    };
  },
};

/** The text of a claim that was encoded before it had its id. */
export const withClaimId = (text: string, id: number): string => `[${id}${text.slice(text.indexOf(','))}`;

type PackedMember = [
  claim: number,
  source: string,
  key: string,
  since: number,
  rest?: Pick<Member, 'gone' | 'formerly'>,
];

type PackedCi = [
  id: number,
  ciClass: string,
  revision: number,
  createdIn: number,
  createdAt: number,
  attributes: StoredCi['attributes'],
  members: PackedMember[],
  relations: StoredCi['relations'],
  links: PackedLinks | 0,
  rest?: Pick<StoredCi, 'status' | 'mergedInto' | 'expiresAt'>,
];

const packMember = ({ claim, source, key, since, gone, formerly }: Member): PackedMember =>
  gone || formerly !== undefined ? [claim, source, key, since, { gone, formerly }] : [claim, source, key, since];

const unpackMember = (packed: PackedMember): Member => ({
  claim: packed[0],
  source: packed[1],
  key: packed[2],
  since: packed[3],
  gone: packed[4]?.gone,
  formerly: packed[4]?.formerly,
});

export const CI_CODEC: Codec<CiEntry> = {
  encode(ci) {
    if (Array.isArray(ci)) return JSON.stringify({ relations: ci });
    const { id, revision, created, attributes, relations, links = 0, status, mergedInto, expiresAt } = ci;
    const members = ci.members.map(packMember);
    const packed: PackedCi = [
      id,
      ci.class,
      revision,
      created.revision,
      created.at,
      attributes,
      members,
      relations,
      links,
    ];
    if (status !== 'active' || expiresAt !== undefined) packed.push({ status, mergedInto, expiresAt });
    return JSON.stringify(packed);
  },
  decode(text) {
    const packed: PackedCi | Pick<StoredCi, 'relations'> = JSON.parse(text);
    if (!Array.isArray(packed)) return packed.relations;
    const rest = packed[9];
    return {
      id: packed[0],
      class: packed[1],
      status: rest?.status ?? 'active',
      attributes: packed[5],
      members: packed[6].map(unpackMember),
      relations: packed[7],
      links: packed[8] || undefined,
      created: { revision: packed[3], at: packed[4] },
      revision: packed[2],
      expiresAt: rest?.expiresAt,
      mergedInto: rest?.mergedInto,
    };
  },
};

type PackedRow = [position: string, key: string, digest: string, isNew: 0 | 1] | Exclude<Row, { kind: 'record' }>;

/** The batch without its reports on the first line, then a line for each report, which is JSON already. */
export const ROWS_CODEC: Codec<RowBatch> = {
  encode(batch) {
    const reports: string[] = [];
    const rows = batch.rows.map((row): PackedRow => {
      if (row.kind !== 'record') return row;
      reports.push(row.report);
      return [row.position, row.key, row.digest, row.isNew ? 1 : 0];
    });
    return [JSON.stringify({ ...batch, rows }), ...reports].join('\n');
  },
  decode(text) {
    const lines = text.split('\n');
    const batch: Omit<RowBatch, 'rows'> & { rows: PackedRow[] } = JSON.parse(lines[0] ?? '');
    let line = 1;
    const unpack = (row: PackedRow): Row =>
      Array.isArray(row)
        ? {
            kind: 'record',
            position: row[0],
            key: row[1],
            digest: row[2],
            report: lines[line++] ?? '',
            isNew: row[3] === 1,
          }
        : row;
    return { ...batch, rows: batch.rows.map(unpack) };
  },
};
