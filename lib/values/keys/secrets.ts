import { isSecretName } from '../../support/secret-names.js';
import { withoutCommentsAndStrings } from '../prototypes.js';

const IDENTIFIER = /[\p{ID_Start}_$][\p{ID_Continue}$]*/gu;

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
