// The reads of the async context that have no bearing on a result.

const REQUEST_ID = /^(CLS_ID|(x-)?(request|req|correlation|trace)[-_]?id)$/i;
const LOGGER_CALL = /Logger\w*\.(log|error|warn|debug|verbose|fatal|info|trace)$/;
/** How @nestjs-cls/transactional asks whether there is a transaction. */
const TRANSACTION_HOST_CALL = /^TransactionHost\.(get tx|isTransactionActive)$/;
/** A logger's formatters may be this many calls below it. */
const MAX_FRAMES = 50;

/** A request's id; whatever a logger reads; and a transaction host's finding that there is no transaction. */
export function isHarmless(name: string, value: unknown): boolean {
  if (REQUEST_ID.test(name)) return true;
  return callsUnderWay().some((call) => LOGGER_CALL.test(call) || (!value && TRANSACTION_HOST_CALL.test(call)));
}

/** As `Class.method`. The stack tells without a patch of the logger, which would undo an app's spies on it. */
function callsUnderWay(): string[] {
  // eslint-disable-next-line @typescript-eslint/unbound-method -- it is only put back
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.stackTraceLimit = MAX_FRAMES;
    Error.prepareStackTrace = (_, sites) => sites;
    const sites = new Error().stack as unknown as NodeJS.CallSite[];
    return sites.filter((site) => !site.isAsync()).map((site) => `${classOf(site)}.${site.getFunctionName()}`);
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

/** Node 20 calls the class of every static method "Function". */
function classOf(site: NodeJS.CallSite): string | null {
  return site.getFileName()?.endsWith('logger.service.js') ? 'Logger' : site.getTypeName();
}
