import { Rulings } from '../../dist/agent/identity/decision.js';
import { parseModel } from '../../dist/agent/identity/parse-model.js';
import { refOf } from '../support/estate.js';
import { dropOrHold, unlisted } from './brake.js';
import { answerHold, judgeOf, massChangeOf, nextRunOf } from './change-brake.js';
import { applyRow, claimOf, drop, end, isLive, partOf, readingsOf } from './claims.js';
import { ciOf, decisionsInForce, identify } from './identification.js';
import { limitsOf, MAPPED, MODELS, readerOf, settingsOf } from './inputs.js';
import { replay } from './replay.js';

const models = Object.fromEntries(Object.entries(MODELS).map(([name, xml]) => [name, parseModel(xml, name)]));

/** A plain, slow model of the agent's claims and CIs. All that it knows is in `world`, which a backup copies. */
export class Reference {
  world = { revision: 0, now: 0, claims: [], cis: [], decisions: [], held: [], questions: [], model: models.stock };
  /** By source: the name of the mapping that is saved. */
  mappings = Object.fromEntries(MAPPED.map((source) => [source, 'first']));

  constructor() {
    const empty = () => ({
      priority: 100,
      runs: [],
      waiting: [],
      rejections: new Map(),
      late: new Set(),
      rejected: new Set(),
      versions: new Set(),
    });
    this.world.sources = Object.fromEntries(Object.keys(settingsOf()).map((source) => [source, empty()]));
  }

  backUp() {
    return { ...structuredClone({ ...this.world, model: undefined }), model: this.world.model };
  }

  restore(backup, modelFile) {
    this.world = { ...structuredClone({ ...backup, model: undefined }), model: backup.model, now: this.world.now };
    if (backup.claims.length === 0) this.world.model = models[modelFile];
  }

  /** Time has passed, or the sources' settings have changed. */
  catchUp(edits) {
    for (const [name, { priority, duplicates, brake, changeBrake }] of Object.entries(settingsOf(edits)))
      Object.assign(this.world.sources[name], {
        priority,
        duplicates,
        dropsAny: Boolean(brake),
        changeBrake: limitsOf(changeBrake),
      });
    this.#job(() => {});
  }

  stage(source, run) {
    this.world.sources[source].waiting.push({ ...run, source, stagedAt: this.world.now });
  }

  /** Takes the waiting runs in the order of their ends, as far as the change brake lets it. */
  takeStaged() {
    const { world } = this;
    const nextOf = (source) => nextRunOf(world, source, readerOf(this.mappings[source])) ?? [];
    const [run] = Object.keys(world.sources)
      .flatMap(nextOf)
      .sort((a, b) => a.end - b.end);
    if (!run) return;
    const [state, reader] = [world.sources[run.source], readerOf(this.mappings[run.source])];
    const approval = massChangeOf(world, run.source, run, reader);
    state.held = approval && { judge: judgeOf(world, run.source, reader), version: reader.version, ...approval };
    if (!approval) this.takeRun(run.source, state.waiting.shift());
    this.takeStaged();
  }

  /** The sources of which the change brake holds a run. */
  get holding() {
    return Object.keys(this.world.sources).filter((source) => this.world.sources[source].held);
  }

  answerHold(source, isApproved) {
    return this.#decide({ kind: isApproved ? 'apply-run' : 'discard-run' }, () =>
      answerHold(this.world, source, isApproved),
    );
  }

  forgetRuns(ids) {
    for (const source of Object.values(this.world.sources)) {
      source.hasLostRuns ||= source.runs.some(({ id }) => ids.includes(id));
      source.runs = source.runs.filter(({ id }) => !ids.includes(id));
    }
  }

  takeRun(source, run) {
    const { world } = this;
    const state = world.sources[source];
    const reader = readerOf(this.mappings[source]);
    const lastOldClaim = world.claims.length;
    state.runs.push(run);
    state.versions.add(reader.version);
    state.keyedBy = [...(state.keyedBy ?? []), ...reader.keyedBy];
    const needsProof = this.#proofOf(source, reader, ({ born }) => born === world.revision);
    this.#job(() => {
      const rows = readingsOf(run, reader);
      const seen = rows.map((row) => [applyRow(world, source, row, reader), row]).filter(([claim]) => claim);
      for (const [claim] of seen) claim.lastSeen = run.end;
      const listed = run.chunks.map(({ file }) => reader.feedOf(file));
      const judged = (feed) => run.snapshot && (listed.includes(feed) || !reader.feeds.includes(feed));
      for (const [name, row] of state.rejections)
        if (judged(row.feed) && row.run.id !== run.id) state.rejections.delete(name);
      const missing = unlisted(world, source, seen);
      dropOrHold(world, source, {
        absent: missing.filter(([, feed]) => judged(feed)),
        judged,
        stillAsked: missing.filter((pair) => !judged(pair[1]) && this.#isAsked(source, pair)),
        isDoubtful: rows.length === 0 || rows.some(({ key }) => key === undefined),
        lastOldClaim,
        spared: run.spared,
      });
    }, needsProof);
  }

  /** True if no other mapping has read a run since the last replay, which makes a replay change nothing. */
  isSameMapping(source) {
    const { version } = readerOf(this.mappings[source]);
    return [...this.world.sources[source].versions].every((other) => other === version);
  }

  replay(source) {
    const { world } = this;
    const reader = readerOf(this.mappings[source]);
    const lastOldClaim = world.claims.length;
    const isSame = this.isSameMapping(source);
    if (!isSame) world.sources[source].versions = new Set([reader.version]);
    const state = world.sources[source];
    const keyedBy = [...(state.keyedBy ?? []).filter(({ feed }) => reader.feeds.includes(feed)), ...reader.keyedBy];
    if (isSame) {
      state.keyedBy = keyedBy;
      return;
    }
    const needsProof = this.#proofOf(source, reader, () => true);
    this.#job(() => {
      const { seen, first, complete, wasRead, isDoubtful, hasLeftClaims } = replay(world, source, reader);
      for (const [claim, { run }] of seen) claim.lastSeen = Math.max(claim.lastSeen, run.end);
      const isLeftOver = ([claim, feed]) => {
        const { chunk, version } = partOf(claim, feed);
        const wasSentAgain = (claim.parts.length === 1 || !reader.feeds.includes(feed)) && claim.lastSeen >= first?.end;
        return version !== reader.version && (complete.includes(feed) || wasRead(chunk) || wasSentAgain);
      };
      const missing = unlisted(world, source, seen);
      const stillAsked = missing.filter((pair) => this.#isAsked(source, pair));
      const absent = missing.filter((pair) => !stillAsked.includes(pair) && isLeftOver(pair));
      dropOrHold(world, source, { absent, judged: () => true, stillAsked, isDoubtful, lastOldClaim });
      const isBraked = absent.some(([claim, feed]) => isLive(claim) && partOf(claim, feed));
      state.keyedBy = isBraked || hasLeftClaims ? keyedBy : reader.keyedBy;
    }, needsProof);
  }

  /**
   * A check of the replay that owes nothing to its rules: the live claims that loading all runs afresh with today's mapping
   * gives. Nothing, where the manual lets a replay differ from that.
   */
  loadedAfresh(source) {
    const { world } = this;
    const { runs, late, hasLostRuns } = world.sources[source];
    const claims = world.claims.filter((claim) => claim.source === source);
    const hasHistory = claims.some(({ start, gone }) => start || gone?.why === 'expired');
    if (hasLostRuns || hasHistory || late.size > 0 || runs.some(({ snapshot }) => snapshot)) return undefined;
    const reader = readerOf(this.mappings[source]);
    // A serial that another mapping has stored counts as the key's last one, and can show a reuse.
    const readers = claims
      .flatMap(({ parts }) => parts.flatMap(({ fields }) => fields.SerialNumber?.version ?? []))
      .map(readerOf);
    if (readers.some(({ serialFrom }) => serialFrom !== reader.serialFrom)) return undefined;
    const fresh = { ...new Reference().world, model: world.model };
    for (const row of runs.flatMap((run) => readingsOf(run, reader))) applyRow(fresh, source, row, reader);
    return fresh.sources[source].late.size > 0 ? undefined : fresh.claims.filter(isLive);
  }

  removeSource(source) {
    const { world } = this;
    Object.assign(world.sources[source], { runs: [], hasLostRuns: true, rejections: new Map(), retirement: undefined });
    Object.assign(world.sources[source], { keyedBy: undefined, waiting: [], held: undefined, approved: undefined });
    this.#job(() => {
      for (const claim of world.claims.filter((one) => one.source === source)) {
        end(world, claim, 'removed');
        claim.deletion = undefined;
        for (const part of claim.parts) part.observedAt = undefined;
      }
    });
  }

  applyModel(name) {
    const { world } = this;
    const [former, model] = [world.model, models[name]];
    if (former === model) return;
    world.model = model;
    const needsProof = ({ attribute, values }, { profile }) => {
      const [was, is] = [former, model].map(({ classes }) =>
        classes.get(profile.family).identifiers.find((identifier) => identifier.attribute === attribute),
      );
      return !is || is.rank !== was?.rank || values.some((value) => is.ignores(value.split('.')[0]));
    };
    this.#job(() => {}, needsProof);
  }

  /** Each of these gives false where the agent must refuse. */
  split(claim, isWhole) {
    const ci = ciOf(this.world, claim);
    if (!ci) return false;
    const live = ci.members.filter(({ gone }) => !gone);
    const ids = (members) => members.map((member) => member.claim);
    const withFormerKeys = (member) =>
      live.filter(({ source }) => source === member.source).length > 1
        ? [member]
        : ci.members.filter(({ source }) => source === member.source);
    const apart = live.length > 1 ? live.map(withFormerKeys) : ci.members.map((member) => [member]);
    const sides = isWhole ? apart.map(ids) : [[claim.id], ids(ci.members).filter((id) => id !== claim.id)];
    if (sides.filter(({ length }) => length > 0).length < 2) return false;
    const sideOf = (id) => sides.findIndex((side) => side.includes(id));
    return this.#decide({
      kind: 'split',
      sides,
      cut: ci.links.filter(({ claims: [a, b] }) => sideOf(a) !== sideOf(b)),
    });
  }

  join(a, b) {
    const cis = [a, b].map((claim) => ciOf(this.world, claim));
    if (a === b || [a, b].some(({ gone }, at) => gone && !cis[at]) || a.parts[0].class !== b.parts[0].class)
      return false;
    return this.#decide(this.#joinOf([a, b]));
  }

  /** Answers questions about duplicates in one job. Gives how many of them the agent must take. */
  answerQuestions(questions, isApproved) {
    const { world } = this;
    const named = (refs) => refs.map((ref) => claimOf(world, ...ref.split(':')));
    const rulings = [];
    for (const { parties, waiting } of questions) {
      if (!isApproved)
        rulings.push({ kind: 'split', sides: named(parties).map((claim) => this.#membersWith(claim)), cut: [] });
      else {
        const join = this.#joinOf(named([...parties, ...waiting]));
        const linked = rulings.filter(({ claims }) => claims.some((id) => join.claims.includes(id)));
        const added = linked.flatMap(({ claims }) => claims).filter((id) => !join.claims.includes(id));
        join.claims = [...new Set([...join.claims, ...added])];
        const earlier = new Rulings(decisionsInForce(world));
        const areSplit = (a, b) =>
          earlier.on(a, b)?.kind === 'split' && ciOf(world, { id: a }) !== ciOf(world, { id: b });
        if (!added.some((a) => join.claims.some((b) => areSplit(a, b)))) rulings.push(join);
      }
    }
    this.#job(() => {
      for (const ruling of rulings) world.decisions.push({ ...ruling, id: world.decisions.length + 1, by: 'admin' });
    });
    return rulings.length;
  }

  pin(claim, attribute, value) {
    return (
      ciOf(this.world, claim)?.status === 'active' && this.#decide({ kind: 'pin', claim: claim.id, attribute, value })
    );
  }

  release(ref) {
    return this.#decide({ kind: 'release', claim: claimOf(this.world, ...ref.split(':')).id });
  }

  answerRetirement(source, isApproved) {
    const state = this.world.sources[source];
    const { retirement } = state;
    if (!isApproved && retirement.dismissal) return false;
    return this.#decide({ kind: isApproved ? 'retire' : 'dismiss', source }, ({ id }) => {
      if (!isApproved) retirement.dismissal = id;
      else {
        drop(this.world, retirement.pairs);
        state.retirement = undefined;
      }
    });
  }

  withdraw(decision) {
    const { world } = this;
    if (decision.withdrawn || ['retire', 'release', 'apply-run', 'discard-run'].includes(decision.kind)) return false;
    this.#job(() => {
      decision.withdrawn = true;
      const { retirement } = world.sources[decision.source] ?? {};
      if (retirement?.dismissal === decision.id) retirement.dismissal = undefined;
      for (const link of decision.cut ?? []) ciOf(world, world.claims[link.claims[0] - 1])?.links.push(link);
      for (const id of decision.held ?? []) this.#holdAgain(world.claims[id - 1]);
    });
    return true;
  }

  /** The claims that a person can name. */
  get namedClaims() {
    const { world } = this;
    return world.claims
      .filter((claim) => claim.parts.length > 0 && claimOf(world, claim.source, claim.key) === claim)
      .sort((a, b) => Number(isLive(b)) - Number(isLive(a)) || (refOf(a) < refOf(b) ? -1 : 1));
  }

  #membersWith(claim) {
    return ciOf(this.world, claim)?.members.map((member) => member.claim) ?? [claim.id];
  }

  #joinOf(anchors) {
    return {
      kind: 'join',
      anchors: anchors.map(({ id }) => id),
      claims: [...new Set(anchors.flatMap((claim) => this.#membersWith(claim)))],
      held: anchors.filter((claim) => !ciOf(this.world, claim)).map(({ id }) => id),
    };
  }

  #holdAgain(claim) {
    const ci = ciOf(this.world, claim);
    const others = ci?.members.filter((member) => member.claim !== claim.id) ?? [];
    const isStillJoined = decisionsInForce(this.world).some(({ anchors }) => anchors?.includes(claim.id));
    if (claim.gone || isStillJoined || others.every(({ gone }) => gone)) return;
    ci.members = others;
    ci.links = ci.links.filter(({ claims }) => !claims.includes(claim.id));
  }

  #decide(ruling, act = () => {}) {
    const decision = { ...ruling, id: this.world.decisions.length + 1, by: 'admin' };
    this.#job(() => {
      this.world.decisions.push(decision);
      act(decision);
    });
    return true;
  }

  #isAsked(source, [claim, feed]) {
    return this.world.sources[source].retirement?.pairs.some((pair) => pair[0] === claim && pair[1] === feed);
  }

  /** A match that another mapping made must be earned again by the claims that `isDue` picks. */
  #proofOf(source, { version }, isDue) {
    const isRewritten = (node) => node.source === source && node.version === version && node.goneAt === undefined;
    return (link, ...ends) =>
      ends.some((node, at) => isRewritten(node) && isDue(node) && link.versions[at] !== version);
  }

  #job(change, needsProof) {
    this.world.revision += 1;
    change();
    identify(this.world, needsProof);
  }
}
