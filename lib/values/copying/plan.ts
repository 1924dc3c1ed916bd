import { type Fields, isObject } from '../kinds.js';

/** What kind of object a plan makes. */
export type Form =
  | { readonly is: 'plain' | 'Map' | 'Set' }
  | { readonly is: 'Instance'; readonly prototype: object | null }
  | { readonly is: 'sparse' | 'atom'; readonly make: () => object }
  | { readonly is: 'encoded'; readonly decode: (data: unknown) => object };

export const PLAIN_FORM: Form = { is: 'plain' };

export interface PlanBuilder {
  build(plan: Plan): object;
}

/** Copies the templates that have one structure. */
export interface Copier {
  copy(template: object, builder: PlanBuilder): object;
}

/** How to make one object of a value. Plans refer to each other just as the objects do, in cycles too. */
export class Plan {
  copier: Copier | undefined = undefined;
  /** True if more than one place refers to the object. */
  isReferenced = false;
  /** What readers of an immutable value get: one object for all, or a frozen or plain one each. See freezing.ts. */
  sharing: 'shared' | 'frozen copy' | 'copy' = 'shared';
  sharedObject: object | undefined = undefined;

  constructor(
    readonly form: Form,
    /** The object's fields or items. Each is a primitive, a plan, or a plain object or array of more of these. */
    readonly template: Fields | unknown[],
  ) {}
}

/** A whole value as a plan, or as the primitive that it is. */
export function rootOf(part: unknown): unknown {
  return isObject(part) && !(part instanceof Plan) ? new Plan(PLAIN_FORM, part as Fields) : part;
}
