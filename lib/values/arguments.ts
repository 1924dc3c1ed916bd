import type { Classes, ClassRegistry, RegisteredClass } from './classes.js';
import { Decoder } from './decode.js';
import { Encoder } from './encode.js';
import { type Fields, kindOf, kindOfInstances, refuseHiddenFields } from './kinds.js';
import { build } from './plan.js';
import { parentOf } from './prototypes.js';

/**
 * The arguments as they are now, for a load that starts later. Data is copied, instances with their prototypes, and
 * anything else is passed as it is. Never throws.
 */
export function copyArguments(args: readonly unknown[], classes: ClassRegistry): unknown[] {
  return args.map((arg) => (isObject(arg) ? (copyData(arg, classes) ?? copyOptions(arg, classes) ?? arg) : arg));
}

/** `undefined` unless the value is data all the way down. */
function copyData(value: object, registry: ClassRegistry): unknown {
  try {
    const classes = new DataClasses(registry);
    const encoder = new Encoder(classes);
    const json = encoder.encode(value);
    return encoder.usedTags ? build(new Decoder(classes).decode(json), false) : json;
  } catch {
    return undefined;
  }
}

/** A plain object such as `{ page, signal }` is not all data, yet a later change of its `page` must not reach the load. */
function copyOptions(value: object, registry: ClassRegistry): Fields | undefined {
  try {
    const { is } = kindOf(value, registry);
    if (is !== 'Object' && is !== 'NullPrototype') return undefined;
    refuseHiddenFields(value);
    const options: Fields = { ...value };
    for (const name of Object.keys(options)) {
      const option = options[name];
      if (isObject(option)) options[name] = copyData(option, registry) ?? option;
    }
    return Object.setPrototypeOf(options, parentOf(value)) as Fields;
  } catch {
    return undefined;
  }
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

/** The registered classes, and every other whose own fields are all its state. Named by number, as two may share a name. */
class DataClasses implements Classes {
  private readonly met: RegisteredClass[] = [];

  constructor(private readonly registry: ClassRegistry) {}

  withPrototype(prototype: object): RegisteredClass | undefined {
    const registered = this.registry.withPrototype(prototype);
    if (!registered && kindOfInstances(prototype).is !== 'unregistered') return undefined;
    const met: RegisteredClass = {
      is: 'registered',
      name: String(this.met.length),
      prototype,
      codec: registered?.codec,
    };
    this.met.push(met);
    return met;
  }

  withName(name: string): RegisteredClass | undefined {
    return this.met[Number(name)];
  }
}
