const TrueDate = Date;
const trueNow = performance.now.bind(performance);

/** Sets this process's clocks `offset` ms from the true time, as on a badly set host. Call it before an app boots. */
export function skewClock(offset) {
  const now = () => TrueDate.now() + offset;
  globalThis.Date = new Proxy(TrueDate, {
    construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [now()], newTarget),
    get: (target, name) => (name === 'now' ? now : target[name]),
  });
  // A monotonic clock counts from an arbitrary start, and is never negative.
  const uptime = Math.abs(offset);
  Object.defineProperties(performance, {
    now: { configurable: true, value: () => trueNow() + uptime },
    timeOrigin: { configurable: true, value: now() - trueNow() - uptime },
  });
}
