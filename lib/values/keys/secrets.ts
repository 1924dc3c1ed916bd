import { withoutCommentsAndStrings } from '../prototypes.js';

/** Changing this changes default keys. A name is matched as its words, in lower case and with spaces between. */
const SECRET = new RegExp(
  'pass ?(word|phrase|code)|passwd|secret|credential|' +
    '\\b(pass|pwd|pin|otp|jwt|auth|bearer|signature|cvv|cvc)s?$|' +
    '(token|authorization|cookie|session ?id|(api|access|private|license|signing|encryption) ?key)s?$',
);
const IDENTIFIER = /[\p{ID_Start}_$][\p{ID_Continue}$]*/gu;

/** Whether a parameter or field with this name is likely to hold a secret: `password`, `apiKey`, `x-auth-token`. */
export function isSecretName(name: string): boolean {
  const words = name.replace(/(?<=[a-z])(?=[A-Z])|[^A-Za-z]+/g, ' ');
  return SECRET.test(words.trim().toLowerCase());
}

/** Whether there is anything to hide in it. */
export function canBeSecret(value: unknown): boolean {
  return value !== undefined && value !== null && typeof value !== 'boolean';
}

/** The arguments from `start` up to `end`. */
export type Places = readonly [start: number, end: number];

/** The arguments of a method whose parameters are named like secrets. */
export function secretParametersOf(prototype: object, name: string | symbol, method: CallableFunction): Places[] {
  const codeOf = (source: unknown): string => withoutCommentsAndStrings(Function.prototype.toString.call(source));
  const [own, ofClass] = [codeOf(method), codeOf(prototype.constructor)];
  // Another decorator may have wrapped the method, but its class's source still shows it.
  const heads = [...ofClass.matchAll(IDENTIFIER)].filter(([word]) => word === name);
  const lists = [
    parametersAt(own, own.indexOf('(')),
    ...heads.map(({ 0: word, index }) => parametersAt(ofClass, index + word.length)),
  ];
  const isSecret = (parameter: string): boolean => (parameter.match(IDENTIFIER) ?? []).some(isSecretName);
  const placesOf = (parameter: string, index: number): Places[] =>
    isSecret(parameter) ? [[index, parameter.trimStart().startsWith('...') ? Infinity : index + 1]] : [];
  return lists.flatMap((list) => list.flatMap(placesOf));
}

/** The text of each parameter, if a list of them and then a body begin at `start`. */
function parametersAt(code: string, start: number): string[] {
  const open = code.indexOf('(', start);
  if (open < 0 || code.slice(start, open).trim() !== '') return [];
  const parameters = [''];
  for (let index = open + 1, depth = 0; index < code.length; index++) {
    const character = code[index]!;
    if ('([{'.includes(character)) depth++;
    if (')]}'.includes(character) && depth-- === 0) return /^\s*\{/.test(code.slice(index + 1)) ? parameters : [];
    if (character === ',' && depth === 0) parameters.push('');
    else parameters[parameters.length - 1] += character;
  }
  return [];
}
