import { invalidOption } from '../../policy/checks.js';
import type { ClassRegistry } from '../../values/classes.js';
import { hasMinifiedSource, KEEP_NAMES } from '../../values/minified.js';
import { parentOf } from '../../values/prototypes.js';
import { SharedInstances } from './shared-instances.js';

/** When Nest makes instances of a class after the boot. */
export type LateScope = 'request' | 'transient';

const LEFT_OUT: Record<LateScope, string> = {
  request: 'the class is request-scoped, or depends on one that is, and a default key leaves the request out.',
  transient: 'the class is transient, so each instance may be set up in its own way, which a default key leaves out.',
};

/** A default key names a class and a method, and no instance. This finds where that is not enough, in one app. */
export class DefaultKeys {
  /** The class that each `Class.method` stands for. */
  private readonly owners = new Map<string, object>();
  /** By prototype. */
  private readonly instances = new WeakMap<object, SharedInstances>();

  constructor(
    private readonly lateScopeOf: (type: object) => LateScope | undefined,
    private readonly isMinifiedBuild: () => boolean,
  ) {}

  /** Throws if the method can have no default key. Gives what each of its calls must check its instance with. */
  claim(label: string, prototype: object, classes: ClassRegistry): SharedInstances {
    const where = `@Cached on ${label}`;
    const scope = this.lateScopeOf(prototype.constructor);
    if (scope) {
      throw invalidOption(
        where,
        `${LEFT_OUT[scope]} Give the method a "key" that holds all that its result depends on.`,
      );
    }
    // Even if this class has kept its name, those of its arguments are in the key too.
    if (hasMinifiedSource(prototype.constructor) && this.isMinifiedBuild()) {
      throw invalidOption(
        where,
        `a default key is made of class names, and this build's are minified. ${KEEP_NAMES}, or give the method a "key".`,
      );
    }
    if ((this.owners.get(label) ?? prototype) !== prototype) {
      throw invalidOption(
        where,
        'two classes have this name, and would share entries. Rename one, or give it a "key".',
      );
    }
    this.owners.set(label, prototype);
    if (!this.instances.has(prototype)) this.instances.set(prototype, new SharedInstances(classes));
    return this.instances.get(prototype)!;
  }

  /** Meets an instance, and gives an error if it would share its entries with one that may give other results. */
  compare(instance: object): Error | undefined {
    const prototype = parentOf(instance)!;
    const difference = this.instances.get(prototype)?.differenceWith(instance);
    if (!difference) return undefined;
    const labels = [...this.owners].filter(([, owner]) => owner === prototype).map(([label]) => label);
    return invalidOption(`@Cached on ${labels.join(', ')}`, instancesDiffer(difference));
  }
}

/** Says why the instances of a class can't share default keys, and what to write. */
export function instancesDiffer(difference: string): string {
  return (
    `instances of the class ${difference}, and a default key leaves the instance out. ` +
    'Give each cached method a "key" that holds what its result depends on, or provide the class only once.'
  );
}
