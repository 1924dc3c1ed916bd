import type { MikroORM } from '@mikro-orm/core';
import type { IntegrationHost, LoadContext } from '../../index.js';
import type { Unhook } from '../../support/hook.js';
import { addAtNextUse, Guests, hasChanges } from './guests.js';
import { type Entity, isCollection, isEntity, type Manager, unwrapped, WHERE, wrap } from './internals.js';
import { noteSettings } from './settings.js';
import type { Transactions } from './transactions.js';

type Method = (this: Manager, ...args: unknown[]) => unknown;

/** Whose flush would write an entity's changes if there were no cache: the request's manager, a fork of the app's, or nobody's. */
export type Flusher = 'request' | 'fork' | 'nobody';

/** Gives each load, and each hit that loads more, an entity manager with an identity map of its own. */
export class Managers {
  /** The load under which a manager was made. */
  private readonly owners = new WeakMap<Manager, LoadContext>();
  /** By the manager that each stands in for. */
  private readonly standIns = new WeakMap<LoadContext, Map<Manager, Manager>>();
  /** A manager shares them with its stand-ins and its transactions. */
  private readonly guests = new WeakMap<Manager, Guests>();
  /** Entities that are in no identity map of the app's. */
  private readonly outsiders = new WeakSet<Entity>();
  /** Hits that have needed no manager yet. */
  private readonly unattached = new WeakSet<Entity>();
  /** Of hits, and of the managers that are made here. */
  private readonly flushers = new WeakMap<Entity | Manager, Flusher>();
  /** By the `persistStack` that linked managers share, the last of them to begin a flush outside a transaction. */
  private readonly lastToFlush = new WeakMap<object, Manager>();
  private isRestoring = false;
  private readonly global: Manager;
  /** The manager that the app would get here if there were no load. */
  private readonly appManager: () => Manager;

  constructor(
    orm: MikroORM,
    private readonly host: IntegrationHost,
    private readonly transactions: Transactions,
  ) {
    this.global = orm.em as unknown as Manager;
    this.appManager = this.global.getContext.bind(this.global, false);
  }

  hookInto(prototype: object): Unhook[] {
    const { populate, findOne } = prototype as Record<'populate' | 'findOne', Method>;
    const on = (name: string, around: (em: Manager, args: unknown[], proceed: () => unknown) => unknown): Unhook =>
      wrap<Manager>(prototype, name, (em, args, proceed) =>
        em.config === this.global.config ? around(em, args, proceed) : proceed(),
      );
    // A load that MikroORM's own cache answered would get rows from before the last write.
    const skipUnderLoad = (_em: Manager, _args: unknown, proceed: () => unknown): unknown =>
      this.host.currentLoad() ? Promise.resolve() : proceed();

    return [
      on('getContext', (em, _args, proceed) => this.resolve(em, proceed as () => Manager)),
      on('fork', (em, [options], proceed) => {
        const fork = proceed() as Manager;
        // As a transaction's is. It has its parent's entities, and so the guests too.
        if ((options as { clear?: boolean } | undefined)?.clear === false) this.shareGuests(em.getContext(false), fork);
        return fork;
      }),
      on('flush', (em, _args, proceed) => this.flush(em.getContext(false), proceed)),
      on('clear', (em, _args, proceed) => {
        const guests = this.guests.get(em.getContext(false));
        if (guests?.manager === em.getContext(false)) guests.clear();
        return proceed();
      }),
      on('populate', (em, args, proceed) => {
        const holder = this.holderOf(em, [args[0]].flat());
        return holder ? populate.apply(holder, args) : proceed();
      }),
      // As `wrap(entity).init()` calls it.
      on('findOne', (em, args, proceed) => {
        const holder = (args[2] as { refresh?: boolean } | undefined)?.refresh && this.holderOf(em, [args[1]]);
        return holder ? findOne.apply(holder, args) : proceed();
      }),
      on('tryCache', skipUnderLoad),
      on('storeCache', skipUnderLoad),
    ];
  }

  flusherOf(entity: Entity): Flusher {
    return this.flushers.get(entity) ?? this.flusherBehind(entity.__helper.__em);
  }

  /** Lets a hit load its relations. If it `isFlushed`, that is by the request that first uses it. */
  adopt(hit: Entity, isFlushed: boolean): void {
    const flusher = isFlushed ? 'request' : 'nobody';
    this.flushers.set(hit, flusher);
    const helper = hit.__helper;
    this.outsiders.add(hit);
    this.unattached.add(hit);
    Object.defineProperties(helper, {
      // Its own getter would ask for the manager, which most hits never need.
      __config: { value: this.global.config },
      __em: {
        get: () => this.makeHolder(this.global.getContext(false), [hit], flusher),
        set: (em: Manager) => this.attach(hit, em),
        configurable: true,
      },
    });
    if (isFlushed) addAtNextUse(hit, () => (this.isRestoring ? undefined : this.guestsOf(this.appManager())));
  }

  /** A hit may be made in one request and given to another, so what making it reads is no use of it. */
  restore<Hit>(make: () => Hit): Hit {
    this.isRestoring = true;
    try {
      return make();
    } finally {
      this.isRestoring = false;
    }
  }

  /** Every method of a manager starts by asking which one is to do the work. */
  private resolve(asked: Manager, proceed: () => Manager): Manager {
    const load = this.host.currentLoad();
    const em = proceed();
    if (!asked.unitOfWork) {
      if (load) this.owners.set(asked, load);
      return em;
    }
    const { transactionContext } = em;
    if (transactionContext) this.transactions.join(transactionContext);
    if (!load || this.owners.get(em) === load) return em;
    if (!transactionContext) return this.standInFor(em, load);
    // Its identity map may hold rows that are not committed, and gives them with no query.
    load.keepPrivate();
    return em;
  }

  /** Or else: 1. a request reads a row; 2. it is changed and invalidated; 3. the request's load takes it from the map. */
  private standInFor(em: Manager, load: LoadContext): Manager {
    const standIns = this.standIns.get(load) ?? new Map<Manager, Manager>();
    this.standIns.set(load, standIns);
    let standIn = standIns.get(em);
    if (!standIn) {
      standIn = em.fork({ disableContextResolution: true });
      standIns.set(em, standIn);
      this.link(standIn, em, em === this.appManager() ? 'request' : 'fork');
      noteSettings(standIn, this.global, this.host);
    }
    return standIn;
  }

  /** Whatever is read, persisted or removed through `fork` is flushed by `em` too. */
  private link(fork: Manager, em: Manager, flusher: Flusher): void {
    this.flushers.set(fork, flusher);
    const guests = flusher !== 'nobody' && this.shareGuests(em, fork);
    if (!guests) return;
    const { persistStack, removeStack, orphanRemoveStack } = em.unitOfWork;
    Object.assign(fork.unitOfWork, { persistStack, removeStack, orphanRemoveStack });
    wrap(fork.unitOfWork.identityMap, 'store', (_map, [entity], proceed) => {
      this.outsiders.add(entity as Entity);
      guests.add(entity as Entity);
      return proceed();
    });
  }

  private flusherBehind(em: Manager | undefined): Flusher {
    if (!em) return 'nobody';
    return this.flushers.get(em) ?? (this.owners.has(em) ? 'nobody' : em.useContext ? 'request' : 'fork');
  }

  private shareGuests(em: Manager, fork: Manager): Guests | undefined {
    const guests = this.guestsOf(em);
    if (guests) this.guests.set(fork, guests);
    return guests;
  }

  /** The global manager has none, unless the app is allowed to work with it. */
  private guestsOf(em: Manager): Guests | undefined {
    if (em.global && !em.config.get('allowGlobalContext')) return undefined;
    if (!this.guests.has(em)) this.guests.set(em, new Guests(em));
    return this.guests.get(em);
  }

  /**
   * Joins a linked manager's flush, as MikroORM queues those of one manager. Or else: 1. two loads persist a row each;
   * 2. the first's flush takes both; 3. the second's finds nothing to do, and returns before its row is written.
   */
  private flush(em: Manager, proceed: () => unknown): unknown {
    const { persistStack } = em.unitOfWork;
    const last = this.lastToFlush.get(persistStack);
    const busy = last !== em && last?.unitOfWork.working && !em.transactionContext ? last : undefined;
    this.persistGuests(em, busy ?? em);
    if (busy) return busy.unitOfWork.commit();
    if (!em.transactionContext) this.lastToFlush.set(persistStack, em);
    else if (last === em && !em.unitOfWork.working) this.lastToFlush.delete(persistStack);
    return proceed();
  }

  private persistGuests(em: Manager, writer: Manager): void {
    const guests = this.guests.get(em);
    if (!guests) return;
    // A method under a load may have changed an entity that its caller gave it.
    const isForCaller = (writer !== em || this.owners.has(em)) && guests.manager !== writer;
    const callers = isForCaller ? [...guests.manager.unitOfWork.identityMap] : [];
    for (const entity of [...guests.changed(), ...callers.filter(hasChanges)]) {
      em.unitOfWork.persist(entity, undefined, { cascade: false, checkRemoveStack: true });
    }
  }

  /** A relation is filled in through the identity map. Gives a manager that has these entities, if that of `asked` doesn't. */
  private holderOf(asked: Manager, values: readonly unknown[]): Manager | undefined {
    const load = this.host.currentLoad();
    const entities = values.map(unwrapped).filter(isEntity);
    const suspects = entities.filter((entity) => (load || this.outsiders.has(entity)) && entity.__helper.__managed);
    if (suspects.length === 0) return undefined;
    const em = asked.getContext(false);
    const { identityMap: map } = em.unitOfWork;
    const strangers = suspects.filter((entity) => map.getByHash(entity.__meta.root, map.getPkHash(entity)) !== entity);
    if (strangers.length === 0) return undefined;
    if (load && strangers.some((one) => !this.unattached.has(one) && this.owners.get(one.__helper.__em!) !== load)) {
      load.keepPrivate();
      this.host.warn(
        `${WHERE}: a result was neither stored nor shared, for its load built on a ${strangers[0]!.__meta.className} ` +
          `that was read before it. Give the cached method the id, and find the entity there.`,
      );
    }
    return this.makeHolder(em, entities, this.flusherBehind(em));
  }

  private makeHolder(em: Manager, entities: readonly Entity[], flusher: Flusher): Manager {
    // Only the app's own flush is to write the changes of these entities.
    const holder = em.fork({ disableContextResolution: true, flushMode: 'commit' });
    for (const entity of withRelated(entities)) {
      holder.unitOfWork.identityMap.store(entity);
      if (this.unattached.has(entity)) this.attach(entity, holder);
    }
    this.link(holder, em, flusher);
    // It may be used long after this, in another transaction or in none.
    const isOpen = (context?: object): boolean => this.transactions.isOpen(context);
    return Object.defineProperty(holder, 'transactionContext', {
      get: () => [this.appManager().transactionContext, em.transactionContext].find(isOpen),
    });
  }

  private attach(hit: Entity, em: Manager): void {
    this.unattached.delete(hit);
    Object.defineProperty(hit.__helper, '__em', { value: em, writable: true });
  }
}

function withRelated(entities: readonly Entity[]): Set<Entity> {
  const reached = new Set(entities);
  for (const entity of reached) {
    for (const { name } of entity.__meta.relations) {
      const field = unwrapped(entity[name]);
      for (const related of isCollection(field) ? field.items : [field]) {
        if (isEntity(related) && related.__helper.__managed) reached.add(related);
      }
    }
  }
  return reached;
}
