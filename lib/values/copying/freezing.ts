import { isObject } from '../kinds.js';
import { Plan } from './plan.js';

/** All of plain JSON can be shared. */
export function freezeJson(json: unknown): unknown {
  if (isObject(json)) for (const part of Object.values(json)) freezeJson(part);
  return Object.freeze(json);
}

/**
 * Decides what the readers of an immutable value can share. Each gets its own of whatever `Object.freeze` doesn't
 * protect, and so its own, frozen, of whatever holds such a thing. What `decode` is given belongs to the instance that
 * it makes, and is not frozen.
 */
export function decideSharing(root: Plan): void {
  const plans = [...reach([root], partsOf)];
  const holders = new Map<Plan, Plan[]>(plans.map((plan) => [plan, []]));
  for (const holder of plans) for (const part of partsOf(holder)) holders.get(part)?.push(holder);

  const ofForm = (...forms: string[]): Plan[] => plans.filter(({ form }) => forms.includes(form.is));
  const unfrozen = [...ofForm('atom', 'Map', 'Set'), ...reach(ofForm('encoded'), partsOf)];
  for (const plan of reach(unfrozen, (part) => holders.get(part) ?? [])) plan.sharing = 'frozen copy';
  for (const plan of unfrozen) plan.sharing = 'copy';
}

function partsOf(plan: Plan): Plan[] {
  return Object.values(plan.template).filter((part) => part instanceof Plan);
}

/** No recursion: references can chain far deeper than a value nests. */
function reach(starts: readonly Plan[], next: (plan: Plan) => readonly Plan[]): Set<Plan> {
  const reached = new Set(starts);
  for (const plan of reached) for (const neighbour of next(plan)) reached.add(neighbour);
  return reached;
}
