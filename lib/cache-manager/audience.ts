import { type ExecutionContext, Logger } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { digest, idOf, type Input, isByPresence, isOfTheUrl, labelOf } from '../reads/inputs.js';
import { type Messages, PRESENT, printable, stateOf, valueOf } from '../reads/inputs.js';
import { Novelty } from '../reads/novelty.js';
import { type Allowance, RequestReads } from '../reads/request-reads.js';
import { perRequestParts, personalOf, scopedProvidersIn } from '../reads/scoped-providers.js';

const USER: Input = ['value', 'user'];
const CREDENTIALS: readonly Input[] = [
  ['header', 'authorization'],
  ['header', 'cookie'],
  ['header', 'x-api-key'],
  USER,
];
/** What the JSON of a user is, if that doesn't say who it is. */
const NAMELESS = ['opaque', '{}'];
const ALLOWANCE: Allowance = { ignored: new Set(), owned: new Set(['user']), keyed: new Set(), splitsQuery: false };
/** A client may choose which headers are read. A value that is made from a further input is not stored. */
const MAX_INPUTS = 32;

/** The requests that one call may share an entry with. */
export interface Audience {
  /** Of the entry, which `del` of its key ends with all the others. `undefined` for the key's plain entry. */
  readonly version: string | undefined;
  /** Call it as the handler begins. */
  watch(): void;
  /** Whether the entry is kept apart by all that the handler has read, on its way to this value. */
  mayHave(value: unknown): boolean;
  stop(): void;
}

/**
 * Keeps the requests of one route apart under the default `trackBy`: by their credentials, and by whatever else the
 * route has been seen to read. A version names its inputs, and has only values that were made from no others. So it
 * holds for a replica that has seen less.
 */
export class Audiences {
  private readonly inputs = new Map<string, Input>();
  private readonly novelty = new Novelty();
  private readonly where: string;
  private readonly provider: string | undefined;
  private hasWarned = false;

  constructor(context: ExecutionContext, modules: ModulesContainer | undefined) {
    const controller = context.getClass();
    this.where = `${controller.name}.${context.getHandler().name}`;
    const parts = modules ? perRequestParts(modules).filter(({ metatype }) => metatype === controller) : [];
    this.provider = scopedProvidersIn(parts, ALLOWANCE.ignored).map(personalOf)[0]?.label;
  }

  /** `undefined` if the request may share with nobody. */
  of(messages: Messages): Audience | undefined {
    const read = [...this.inputs.keys()].sort().map((id) => this.inputs.get(id)!);
    const personal = this.personalIn(messages, read);
    if (personal) return this.warn(personal);
    const inputs = [...CREDENTIALS.filter((input) => valueOf(messages, input)), ...read];
    const known = new Set([...CREDENTIALS, ...read].map(idOf));
    const reads = new RequestReads(messages);
    return {
      version: inputs.length > 0 ? digest(inputs.map((input) => [input, stateOf(messages, input)])) : undefined,
      watch: () => reads.begin(ALLOWANCE),
      mayHave: (value) => {
        reads.writeOut(value);
        const { states } = reads.dependencies((input) => isOfThePath(input) || known.has(idOf(input)));
        for (const [input] of states) if (this.inputs.size < MAX_INPUTS) this.inputs.set(idOf(input), input);
        return states.length === 0;
      },
      stop: () => reads.stop(),
    };
  }

  private personalIn(messages: Messages, read: readonly Input[]): string | undefined {
    if (NAMELESS.includes(stateOf(messages, USER) as string)) return labelOf(USER);
    const input =
      read.find((one) => isByPresence(one[0]) && stateOf(messages, one) === PRESENT) ??
      this.novelty.uniqueIn(messages, read);
    return this.provider ?? (input && labelOf(input));
  }

  private warn(label: string): undefined {
    if (this.hasWarned) return;
    this.hasWarned = true;
    new Logger('CacheInterceptor').warn(
      `${this.where} is not cached, for it depends on ${printable(label)}, which may differ by client. To cache it, ` +
        'give it a key that tells its clients apart: @CacheKey((context) => key), or a trackBy of your own.',
    );
  }
}

/** The key is the path and the query, or what the app has put in their place. It has no host. */
function isOfThePath(input: Input): boolean {
  return isOfTheUrl(input) && ['url', 'originalUrl', 'baseUrl', 'path', 'params', 'query', 'body'].includes(input[1]);
}
