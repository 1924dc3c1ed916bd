import { quote } from './path.js';

const NATIVE_SOURCE = /^function [^{]*\{\s*\[native code\]\s*\}$/;
const COMMENT_OR_STRING = /\/\*[^]*?\*\/|\/\/.*|(['"])(?:\\.|(?!\1)[^\\\n])*\1|`(?:\\[^]|[^\\`])*`/g;
const PRIVATE_MEMBER =
  /(?<=[\s;{}])(static\b\s*(?:(?:async|get|set)\s+)?\*?\s*)?(#[\p{ID_Start}_$][\p{ID_Continue}$]*)/gu;
const PRIVATE_ACCESS = /\bthis\.(#[\p{ID_Continue}$]+)/gu;
/** What tsc, SWC, Babel and esbuild make of `#private` members for a target before ES2022. */
const EMULATED_PRIVATE =
  /(?:_class_?private_?(?:field|method)\w*|__private(?:Add|Get|Set))\)?\(this\b|_instances\.add\(this\)/i;
/** State in a WeakMap. It may be only a memo, as in bson's `ObjectId`, but the source doesn't show that. */
const SET_ON_THIS = /(?<!\b(?:Reflect|_))\.set\(this,/i;

export function parentOf(object: object): object | null {
  return Object.getPrototypeOf(object) as object | null;
}

/** The name of the class that a prototype belongs to; empty if it has none. */
export function classNameOf(prototype: object): string {
  const name: unknown = classOf(prototype)?.name;
  return typeof name === 'string' ? name : '';
}

/** True for the prototype of one of the language's own classes, in any realm. */
export function isBuiltIn(prototype: object): boolean {
  return NATIVE_SOURCE.test(sourceOf(prototype));
}

/** Why an instance is more than its own fields, or `undefined` if those are all there is to see. */
export function hiddenStateOf(prototype: object, knownBase = 'Object'): string | undefined {
  for (let level: object | null = prototype; level !== null; level = parentOf(level)) {
    const name = classNameOf(level);
    if (isBuiltIn(level) && name !== 'Object' && name !== knownBase)
      return `the built-in ${quote(name)} has internal state`;
    const source = sourceOf(level);
    const code = withoutCommentsAndStrings(source);
    if (hasPrivateMembers(source, code)) return `${quote(name)} has #private members`;
    if (SET_ON_THIS.test(code)) {
      return `${quote(name)} calls .set(this, …), so it may keep state in a WeakMap, which is as hidden as #private`;
    }
  }
  return undefined;
}

/** Source text in which only the code is left to search. */
export function withoutCommentsAndStrings(source: string): string {
  return source.replace(COMMENT_OR_STRING, (match) => (match.startsWith('/') ? ' ' : '""'));
}

function classOf(prototype: object): { name: unknown } | undefined {
  // It may be a getter, as on axios's headers.
  const type: unknown = Object.hasOwn(prototype, 'constructor') && prototype.constructor;
  return typeof type === 'function' && type.prototype === prototype ? type : undefined;
}

/** The source text of the class that a prototype belongs to; empty if it has none. */
export function sourceOf(prototype: object): string {
  const type = classOf(prototype);
  return type ? Function.prototype.toString.call(type) : '';
}

/** Reflection can't see `#private` members: only the source shows them. Static ones are no part of an instance. */
function hasPrivateMembers(source: string, code: string): boolean {
  const members = [...code.matchAll(PRIVATE_MEMBER)];
  const statics = new Set(members.filter(([, isStatic]) => isStatic).map(([, , name]) => name));
  // A quote inside a regular expression can hide a declaration above, so uses count too.
  const names = [...members.map(([, , name]) => name), ...[...source.matchAll(PRIVATE_ACCESS)].map(([, name]) => name)];
  return names.some((name) => !statics.has(name)) || EMULATED_PRIVATE.test(code);
}
