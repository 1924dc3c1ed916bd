// Runs in each process: the decorated classes of one of two builds of an app, which a deploy has put side by side.
import { FAMILIES, tagOf } from './workload.mjs';

/** What differs between the builds. Each class says in its values whose code it is. */
const CHANGED = {
  v0: () =>
    class Prices {
      async find(_key, load) {
        const loaded = await load();
        return { ...loaded, value: { ...loaded.value, shape: 'v0' } };
      }
    },
  v1: () =>
    class Prices {
      async find(_key, load) {
        const { value, contents } = await load();
        return { contents, value: { ...value, shape: 'v1' } };
      }
    },
};

const unchanged = () =>
  class Countries {
    async find(_key, load) {
      return load();
    }
  };

/** By family, an object whose `find(key, load)` is a `@Cached` method. `app` is the scope of a replica's tasks. */
export function servicesOf({ stampede, cache }, build) {
  const serviceOf = ({ code, policy }) => {
    const Service = (code === 'changed' ? CHANGED[build] : unchanged)();
    const descriptor = Object.getOwnPropertyDescriptor(Service.prototype, 'find');
    const options = { ...policy, scope: false, key: (key) => key, tags: (key) => [tagOf(key)] };
    stampede.Cached(options)(Service.prototype, 'find', descriptor);
    Object.defineProperty(Service.prototype, 'find', descriptor);
    return cache.bind(new Service());
  };
  const families = Object.entries(FAMILIES).filter(([, { code }]) => code);
  return Object.fromEntries(families.map(([name, family]) => [name, serviceOf(family)]));
}
