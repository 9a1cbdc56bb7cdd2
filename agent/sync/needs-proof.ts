import { classNameOf } from '../identity/claim.js';
import { classNamed } from '../identity/model.js';
import { isLive, type Link, type Node } from '../identity/neighbourhood.js';
import type { Step } from './step.js';

/** Rule 7: a stored match must be earned again if the mapping or the model that made it has been put right since. */
export function needsProof({ job, model, state }: Step, link: Link, a: Node, b: Node): boolean {
  const { intake, redefined } = job;
  if (intake) {
    // A claim that was gone during the replay has its turn when it returns.
    const isDue = ({ born }: Node) => born === job.revision || (intake.replay && !intake.replay.isSameMapping);
    const isRewritten = (node: Node) =>
      node.source === intake.source && node.version === intake.version && isLive(node);
    return [a, b].some((node, end) => isRewritten(node) && isDue(node) && link.versions[end] !== intake.version);
  }
  if (!redefined) return false;
  return [a, b].some(({ id }) => {
    const ciClass = classNamed(model, classNameOf(state.claims.require(id)) ?? '');
    const identifier = ciClass.identifiers.find(({ attribute }) => attribute === link.attribute);
    if (!identifier || redefined.includes(`${ciClass.name}\t${link.attribute}`)) return true;
    const shortOf = (value: string) => (identifier.type === 'hostname' ? (value.split('.')[0] ?? '') : value);
    return link.values.some((value) => identifier.ignores(shortOf(value)));
  });
}
