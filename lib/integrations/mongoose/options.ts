import type { Connection } from 'mongoose';
import { checkOptions, type Checks, invalidOption, plainCheck, switchOrListCheck } from '../../policy/checks.js';

/** The options of `mongooseIntegration`. */
export interface MongooseIntegrationOptions {
  /**
   * Tags each entry with the collections that its load read, and has each write invalidate those that it wrote. A list
   * of models, or of their names, limits that to their collections. Default: `false`.
   */
  autoInvalidate?: boolean | readonly (string | { readonly modelName: string })[];
  /** Tells this connection's tags and documents from another's. The same on every replica. Default: `'default'`. */
  name?: string;
}

export interface Settings {
  readonly name: string;
  /** A list holds the names of models, sorted. */
  readonly autoInvalidate: boolean | readonly string[];
}

const WHERE = 'mongooseIntegration';
export const invalid = invalidOption.bind(undefined, WHERE);

const checks: Checks<MongooseIntegrationOptions> = {
  autoInvalidate: switchOrListCheck(
    'models or their names, as in [Cat.name]',
    (model) => typeof nameOf(model) === 'string',
  ),
  name: plainCheck(
    '1 to 100 letters, digits, dots, dashes or underscores',
    (name) => typeof name === 'string' && /^[\w.-]{1,100}$/.test(name),
  ),
};

export function checkConnection(connection: Connection): void {
  const { base, getClient } = (connection ?? {}) as Partial<Connection>;
  if (typeof getClient === 'function' && base?.mongo) {
    if (parseInt(base.version) >= 8) return;
    throw invalid(`it needs Mongoose 8 or later, and this connection is of ${base.version}.`);
  }
  throw invalid(
    'its first argument must be a Mongoose connection. Inject getConnectionToken() of @nestjs/mongoose in ' +
      'StampedeModule.forRootAsync(), or pass mongoose.connection.',
  );
}

export function parseOptions(options: MongooseIntegrationOptions): Settings {
  const { autoInvalidate = false, name = 'default' } = checkOptions(checks, options, WHERE);
  if (typeof autoInvalidate === 'boolean') return { name, autoInvalidate };
  return { name, autoInvalidate: [...new Set(autoInvalidate.map(nameOf) as string[])].sort() };
}

function nameOf(model: unknown): unknown {
  return typeof model === 'string' ? model : (model as { modelName?: unknown } | undefined)?.modelName;
}
