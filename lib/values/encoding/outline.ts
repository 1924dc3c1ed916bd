import { isObject } from '../kinds.js';
import { isIdentifier, quote } from '../path.js';
import { isTagged } from './encode.js';

/** A value as far as comparing it goes. No class is needed to make one, and none of the app's code runs. */
export interface Outline {
  /** A primitive's own text; else what sort of object it is. */
  readonly kind: string;
  /** By field, index or key. */
  readonly parts: ReadonlyMap<string, Part>;
}

/** What an object holds at one place, with the `step` of a path that leads there, such as `.name` or `[3]`. */
export interface Part {
  readonly step: string;
  readonly outline: Outline;
}

const NO_PARTS: ReadonlyMap<string, Part> = new Map();
/** The forms that are not numbered, since they stand for primitives. */
const PRIMITIVES = ['~undefined', '~Number', '~BigInt'];

/** The step to a field. */
export function stepTo(name: string): string {
  if (/^\d{1,10}$/.test(name)) return `[${name}]`;
  return isIdentifier(name) && quote(name) === `"${name}"` ? `.${name}` : `[${quote(name)}]`;
}

/** Reads a snapshot's JSON, in the format that snapshot.ts describes. */
export function outlineOf(json: unknown, hasForms: boolean, objects: Outline[] = []): Outline {
  const form = hasForms && Array.isArray(json) && isTagged(json) ? json : undefined;
  if (!isObject(json) || (form && PRIMITIVES.includes(form[0]))) return { kind: JSON.stringify(json), parts: NO_PARTS };
  if (form?.[0] === '~ref') return objects[form[1] as number]!;

  const parts = new Map<string, Part>();
  const outline = { kind: Array.isArray(json) ? 'Array' : 'Object', parts };
  objects.push(outline);
  const read = (part: unknown): Outline => outlineOf(part, hasForms, objects);
  const addFields = (fields: unknown): void => {
    for (const [name, field] of Object.entries(fields as object))
      parts.set(name, { step: stepTo(name), outline: read(field) });
  };
  // Keys and members are data, so a path names them by position. Primitive ones are matched in any order.
  const addMember = (key: Outline, member: Outline): void => {
    const step = `[${parts.size}]`;
    parts.set(key.parts === NO_PARTS ? `=${key.kind}` : step, { step, outline: member });
  };

  if (!form) return (addFields(json), outline);
  const [tag] = form;
  const data = form.at(-1);
  outline.kind = JSON.stringify(form.slice(0, -1));
  if (tag === '~Instance' || tag === '~NullPrototype' || tag === '~Array') addFields(data);
  else if (tag === '~Encoded') parts.set('', { step: '', outline: read(data) });
  else if (tag === '~Set') for (const member of (data as unknown[]).map(read)) addMember(member, member);
  else if (tag !== '~Map') outline.kind = JSON.stringify(form);
  else {
    const items = (data as unknown[]).map(read);
    for (let at = 0; at < items.length; at += 2) {
      const [key, value] = [items[at]!, items[at + 1]!];
      if (key.parts !== NO_PARTS) parts.set(`key ${at}`, { step: '.keys()', outline: key });
      addMember(key, value);
    }
  }
  return outline;
}
