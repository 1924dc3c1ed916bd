import { asText, ATOMS } from '../atoms.js';
import type { Classes, RegisteredClass } from '../classes.js';
import { isTagged } from './encode.js';
import type { Fingerprint } from '../fingerprints.js';
import { type Fields, isObject } from '../kinds.js';
import { quote, Unfit } from '../path.js';
import { type Form, PLAIN_FORM, Plan, rootOf } from '../copying/plan.js';

const NO_ITEMS: unknown[] = [];

/** One walk that turns a tagged JSON tree, in the format that snapshot.ts describes, into plans. It uses the tree up. */
export class Decoder {
  /** By the number of their object. An encoded one is absent until its data is complete. */
  private readonly plans: (Plan | undefined)[] = [];

  constructor(
    private readonly classes: Classes,
    /** References and freezing need a plan for each object. Otherwise a plain one stays in its holder's template. */
    private readonly plansEach: boolean,
    /** Is told of the value's classes; of those with `decode`, once the value is built. */
    private readonly fingerprint?: Fingerprint,
  ) {}

  /** Gives a `Plan` for an object, and a primitive as itself. Throws if the tree is malformed. */
  decode(json: unknown): unknown {
    return rootOf(isObject(json) ? this.decodePart(json) : json);
  }

  private decodePart(json: object): unknown {
    if (Array.isArray(json) && isTagged(json)) return this.decodeTagged(json, this.classes);
    return this.plansEach ? this.plan(PLAIN_FORM, json as Fields) : this.decodeParts(json as Fields);
  }

  private decodeTagged([tag, first, second]: [string, ...unknown[]], classes: Classes): unknown {
    switch (tag) {
      case '~undefined':
        return undefined;
      case '~Number':
        return Number(asText(first));
      case '~BigInt':
        return BigInt(asText(first));
      case '~ref':
        return this.refer(asIndex(first));
      case '~Map':
      case '~Set':
        return this.plan({ is: tag === '~Map' ? 'Map' : 'Set' }, asItems(first));
      case '~Array':
        return this.plan(arrayForm(asIndex(first), asFields(second)), asFields(second));
      case '~NullPrototype':
        return this.plan({ is: 'Instance', prototype: null }, asFields(first));
      case '~Instance': {
        const type = found(classes.withName(asText(first)));
        const { prototype, codec } = type;
        if (codec) throw new TypeError('The class has gained "encode" since this was stored.');
        this.fingerprint?.addFields(type, asFields(second));
        return this.plan({ is: 'Instance', prototype }, asFields(second));
      }
      case '~Encoded':
        return this.plan(encodedForm(found(classes.withName(asText(first))), this.fingerprint), [second]);
      default:
        return this.plan({ is: 'atom', make: found(ATOMS.get(tag.slice(1))).read(first) }, NO_ITEMS);
    }
  }

  private plan(form: Form, template: Fields | unknown[]): Plan {
    const plan = new Plan(form, template);
    const number = this.plans.push(form.is === 'encoded' ? undefined : plan) - 1;
    this.decodeParts(template);
    this.plans[number] = plan;
    return plan;
  }

  private decodeParts(template: Fields | unknown[]): object {
    for (const key of Array.isArray(template) ? template.keys() : Object.keys(template)) {
      const part = (template as Fields)[key];
      if (isObject(part)) (template as Fields)[key] = this.decodePart(part);
    }
    return template;
  }

  private refer(number: number): Plan {
    const plan = found(this.plansEach ? this.plans[number] : undefined);
    plan.isReferenced = true;
    return plan;
  }
}

function arrayForm(length: number, template: Fields): Form {
  const make = (): object => {
    const array: unknown[] = [];
    if (length > 0) {
      // Setting `length` would allocate every hole.
      array[length - 1] = null;
      Reflect.deleteProperty(array, length - 1);
    }
    return Object.defineProperties(array, Object.getOwnPropertyDescriptors(template));
  };
  return { is: 'sparse', make };
}

function encodedForm(type: RegisteredClass, fingerprint?: Fingerprint): Form {
  const { name, prototype, codec } = type;
  const { decode } = found(codec);
  const checked = (data: unknown): object => {
    const instance = decode(data) as object;
    if (!Object.prototype.isPrototypeOf.call(prototype, instance)) {
      throw new Unfit(`holds a ${quote(name)} whose "decode" gave no instance of that class`, 'Return one from it.');
    }
    fingerprint?.addDecoded(type, instance);
    return instance;
  };
  return { is: 'encoded', decode: checked };
}

function found<Found>(value: Found | undefined): Found {
  if (value === undefined) throw new TypeError('Unknown tag, class or reference.');
  return value;
}

function asIndex(json: unknown): number {
  if (typeof json !== 'number' || json >>> 0 !== json) throw new TypeError('Expected an index.');
  return json;
}

function asItems(json: unknown): unknown[] {
  if (!Array.isArray(json)) throw new TypeError('Expected items.');
  return json;
}

function asFields(json: unknown): Fields {
  if (typeof json !== 'object' || json === null || Array.isArray(json)) throw new TypeError('Expected fields.');
  return json as Fields;
}
