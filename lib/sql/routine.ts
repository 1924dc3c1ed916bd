/** A `SET` or a call of `set_config`. A number stands for that parameter of the query. */
export interface Setting {
  readonly name: string | number;
  /** It ends with the transaction. */
  readonly isLocal: boolean | number;
}

/** A function as the catalog has it. Only one in SQL or PL/pgSQL has a text. */
export interface RoutineSource {
  readonly oid: number;
  readonly name: string;
  readonly isVolatile: boolean;
  readonly text: string | null;
}

/** What a function may do. It is taken to use every relation and function whose name is in its text. */
export interface Routine {
  readonly name: string;
  readonly words: ReadonlySet<string>;
  /** It makes its SQL as it runs, or is in another language, so it may use any table. */
  readonly isOpaque: boolean;
  readonly mayWrite: boolean;
  readonly settings: readonly Setting[];
}

const WORD = /[\p{L}_][\p{L}\p{M}\p{N}_$]*/gu;
/** What lies between any two quotes, since one in a comment would throw the pairs off. */
const QUOTED = /"(?=((?:[^"]|"")+)")/g;
const WRITING_WORDS = ['insert', 'update', 'delete', 'merge', 'truncate', 'refresh', 'copy', 'alter', 'drop'];
const SETS =
  /\bset_config\s*\(\s*(?:'([\w.]+)'\s*,)?[^;]*|\bset\s+(?:local\s+|session\s+)?(?:"(?=\w+\.))?(search_path|\w+\.\w+|(?:role|schema|authorization)\b(?!\s*=))/gi;
const SETS_LOCALLY = /^set\s+local\b|,\s*true\s*\)\s*$/i;

/** Reads a function's text for its words alone, which errs only towards too many tables. */
export function routineOf({ name, isVolatile, text }: RoutineSource): Routine {
  const body = text ?? '';
  // The server folds only ASCII letters.
  const plain = body.replace(/[A-Z]+/g, (letters) => letters.toLowerCase()).match(WORD) ?? [];
  const quoted = Array.from(body.matchAll(QUOTED), ([, word]) => word!.replaceAll('""', '"'));
  const words = new Set([...plain, ...quoted].map(shortened));
  const isOpaque = text === null || words.has('execute');
  const mayWrite = isVolatile && (isOpaque || WRITING_WORDS.some((word) => words.has(word)));
  return { name, words, isOpaque, mayWrite, settings: settingsIn(body) };
}

/** What the text of a function or a `DO` block may set. */
export function settingsIn(text: string): Setting[] {
  return Array.from(text.matchAll(SETS), ([call, argument, name]) => ({
    name: (argument ?? name ?? 'set_config').replace(/^schema$/i, 'search_path').replace(/^authorization$/i, 'role'),
    isLocal: SETS_LOCALLY.test(call),
  }));
}

/** A name as the server keeps it: its first 63 bytes, in whole characters. */
export function shortened(name: string): string {
  return name.slice(0, new TextEncoder().encodeInto(name, new Uint8Array(63)).read);
}
