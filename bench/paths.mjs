/** The paths whose calls a second are measured: a task of worker/throughput.mjs, and how many callers run it. */
export const paths = {
  local: { title: 'Local hit', task: 'hits', inFlight: 1 },
  redis: { title: 'Redis hit', task: 'hits', inFlight: 64 },
  miss: { title: 'Miss', task: 'misses', inFlight: 64 },
};
