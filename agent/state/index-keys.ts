import { attributesOf, type Claim, classNameOf, farKeysOf } from '../identity/claim.js';
import { classNamed, type Model } from '../identity/model.js';
import { type Profile, profileOf, type Token, tokensOf, tokenText } from '../identity/profile.js';
import type { Lead } from '../identity/slips.js';
import { leadsOf } from '../identity/slips.js';
import type { RecordRef } from '../identity/types.js';
import type { State } from './state.js';

/** What the index knows a claim by. */
export interface Footprint {
  profile: Profile;
  mayHaveHost: boolean;
  /** The records of its own source within which its name counts. */
  hosts: RecordRef[];
  tokens: Token[];
  /** The index keys of all its tokens. */
  keys: string[];
  /** How it finds, and is found by, the values that are a slip away from its own. */
  leads: Lead[];
}

type Described = Pick<Claim, 'source' | 'key' | 'parts'>;

export const refKey = ({ source, key }: RecordRef): string => `${source}/${key}`;

/** A name is indexed under its host's key rather than its host's CI, which joins and splits would keep changing. */
export function indexKeysOf(family: string, token: Token, hosts: readonly RecordRef[]): string[] {
  const text = tokenText(family, token);
  return token.kind === 'value' || hosts.length === 0 ? [text] : hosts.map((host) => `${text}\t${refKey(host)}`);
}

/** An index key and, if it is of a name within a host, the same name under every other key of that host's CI. */
export function keysInSameHost(state: State, indexKey: string): string[] {
  const [, text, source = '', key = ''] = /^([^\t]*\t[^\t]*\t[^\t]*)\t([^/]*)\/(.*)$/s.exec(indexKey) ?? [];
  const host = text === undefined ? undefined : state.ciIdOf({ source, key });
  return host === undefined
    ? [indexKey]
    : state.cis.require(host).members.map((member) => `${text}\t${refKey(member)}`);
}

export function hostsOf(model: Model, claim: Described): RecordRef[] {
  const within = model.classes.get(classNameOf(claim) ?? '')?.within;
  if (within === undefined) return [];
  const keys = farKeysOf(claim, within).filter((key) => key !== claim.key);
  return keys.map((key) => ({ source: claim.source, key }));
}

/** Absent for a claim that is only a dated deletion. */
export function footprintOf(model: Model, claim: Described): Footprint | undefined {
  const className = classNameOf(claim);
  if (className === undefined) return undefined;
  return footprintWith(model, claim, profileOf(classNamed(model, className), attributesOf(claim)));
}

/** It does not look at the claim's attributes. */
export function footprintWith(model: Model, claim: Described, profile: Profile): Footprint {
  const { ciClass } = profile;
  const hosts = hostsOf(model, claim);
  const tokens = tokensOf(profile);
  const keys: string[] = [];
  for (const token of tokens) {
    if (hosts.length === 0) keys.push(tokenText(profile.family, token));
    else for (const key of indexKeysOf(profile.family, token, hosts)) keys.push(key);
  }
  return { profile, mayHaveHost: ciClass.within !== undefined, hosts, tokens, keys, leads: leadsOf(profile) };
}

/** The further keys under which a claim is in the index while it is live. */
export const listedKeysOf = (footprint: Footprint | undefined): string[] =>
  footprint?.leads.flatMap(({ listed }) => listed ?? []) ?? [];

/** Works each claim's footprint out once. Claims are replaced, never changed in place. */
export class Footprints {
  readonly model: Model;
  readonly #known = new Map<Claim, Footprint | undefined>();
  readonly #tokens = new Map<Footprint, Map<string, Token>>();

  constructor(model: Model) {
    this.model = model;
  }

  of(claim: Claim | undefined): Footprint | undefined {
    if (!claim) return undefined;
    const footprint = this.#known.get(claim) ?? footprintOf(this.model, claim);
    this.#known.set(claim, footprint);
    return footprint;
  }

  /** The claim's token that has this index key. */
  tokenBehind(claim: Claim | undefined, key: string): Token | undefined {
    const footprint = this.of(claim);
    if (!footprint) return undefined;
    const { tokens, profile, hosts } = footprint;
    const entriesOf = (token: Token) => indexKeysOf(profile.family, token, hosts).map((key) => [key, token] as const);
    const byKey = this.#tokens.get(footprint) ?? new Map(tokens.flatMap(entriesOf));
    this.#tokens.set(footprint, byKey);
    return byKey.get(key);
  }

  keysOf(claims: readonly (Claim | undefined)[]): string[] {
    const keys: string[] = [];
    for (const claim of claims) for (const key of this.of(claim)?.keys ?? []) keys.push(key);
    return keys;
  }
}
