// The reads of the async context that have no bearing on a result.

const REQUEST_ID = /^(CLS_ID|(x-)?(request|req|correlation|trace)[-_]?id)$/i;
/** A logger of the app's own, by the methods of Nest's `LoggerService`; and those of Nest and of the usual packages. */
const LOGGER_CALL = /Logger(Service)?\.(log|error|warn|debug|verbose|fatal)$|Logger\.(info|trace)$/;
const LOGGER_FILE = /node_modules[\\/](@nestjs[\\/]common[\\/]services[\\/]logger\.|(pino|winston|bunyan)[\\/])/;
/** How @nestjs-cls/transactional asks whether there is a transaction. */
const TRANSACTION_HOST_CALL = /^TransactionHost\.(get tx|isTransactionActive)$/;
/** A logger's formatters may be this many calls below it. */
const MAX_FRAMES = 50;

/** A request's id; whatever a logger reads; and a transaction host's finding that there is no transaction. */
export function isHarmless(name: string, value: unknown): boolean {
  if (REQUEST_ID.test(name)) return true;
  return callsUnderWay().some((site) => {
    const call = `${site.getTypeName()}.${site.getFunctionName()}`;
    const isLogger = LOGGER_CALL.test(call) || LOGGER_FILE.test(site.getFileName() ?? '');
    return isLogger || (!value && TRANSACTION_HOST_CALL.test(call));
  });
}

/** The stack tells without a patch of the logger, which would undo an app's spies on it. */
function callsUnderWay(): NodeJS.CallSite[] {
  // eslint-disable-next-line @typescript-eslint/unbound-method -- it is only put back
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.stackTraceLimit = MAX_FRAMES;
    Error.prepareStackTrace = (_, sites) => sites;
    const sites = new Error().stack as unknown as NodeJS.CallSite[];
    return sites.filter((site) => !site.isAsync());
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}
