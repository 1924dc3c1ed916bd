import { changesOf, type Entity, type Fields, type Metadata } from './internals.js';

const accessorsByType = new WeakMap<Metadata, Map<string, PropertyDescriptor>>();

/** Gives a hit its fields, without running a setter: that of a relation would change the entities at its other end. */
export function fieldsOfHit(hit: Entity, fields: Fields): void {
  const { __helper: helper, __meta: metadata } = hit;
  const accessors = accessorsOf(metadata);
  for (const [name, value] of Object.entries(fields)) {
    const accessor = accessors.get(name);
    if (accessor) helper.__data[name] = value;
    Object.defineProperty(hit, name, accessor ?? { value, writable: true, enumerable: true, configurable: true });
  }
  if (helper.__managed) Object.defineProperty(hit, '__gettersDefined', { value: true });
}

/** MikroORM's own, and one for each other property too, so that no use of a hit goes unseen. */
function accessorsOf(metadata: Metadata): Map<string, PropertyDescriptor> {
  let accessors = accessorsByType.get(metadata);
  if (accessors) return accessors;
  const own = metadata.definedProperties as Record<
    string,
    { set?: (this: Entity, value: unknown) => void } | undefined
  >;
  accessors = new Map();
  for (const { name, primary, concurrencyCheck, getter, setter } of metadata.props) {
    if (getter || setter) continue;
    const set = own[name]?.set;
    accessors.set(name, {
      get(this: Entity): unknown {
        return this.__helper.__data[name];
      },
      set(this: Entity, value: unknown): void {
        if (set) set.call(this, value);
        else this.__helper.__data[name] = value;
        // Their old values find the row.
        if (!primary && !concurrencyCheck) haveWritten(this, name);
      },
      enumerable: true,
      configurable: true,
    });
  }
  accessorsByType.set(metadata, accessors);
  return accessors;
}

/** Or else: 1. a hit has the role "user"; 2. the row's is changed; 3. "user" is assigned; 4. the flush sees no change. */
function haveWritten(hit: Entity, name: string): void {
  const { __originalEntityData: original, hydrator } = hit.__helper;
  if (original && !hydrator.isRunning() && !(name in changesOf(hit))) delete original[name];
}
