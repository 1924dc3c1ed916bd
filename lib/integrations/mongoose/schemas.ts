import { createHash } from 'node:crypto';
import type { Schema, SchemaType } from 'mongoose';

const digests = new WeakMap<Schema, string>();

/** Differs between two builds if a document of this schema could. A default is left out, for it may be a time. */
export function digestOfSchema(schema: Schema): string {
  let digest = digests.get(schema);
  if (!digest) {
    const text = JSON.stringify(describeSchema(schema, []));
    digests.set(schema, (digest = createHash('sha256').update(text).digest('base64url').slice(0, 16)));
  }
  return digest;
}

/** A schema may hold itself. */
function describeSchema(schema: Schema, holders: readonly Schema[]): unknown {
  if (holders.includes(schema)) return holders.indexOf(schema);
  const paths = Object.keys(schema.paths).sort();
  return paths.map((path) => [path, describeType(schema.paths[path]!, [...holders, schema])]);
}

function describeType(type: SchemaType, holders: readonly Schema[]): unknown {
  const { instance, options, schema } = type as {
    instance?: string;
    options?: Record<string, unknown>;
    schema?: Schema;
  };
  // Mongoose 8 has the type of an array's items in `caster`.
  const { embeddedSchemaType, caster } = type as { embeddedSchemaType?: SchemaType; caster?: SchemaType };
  const items = embeddedSchemaType ?? caster;
  const within = schema ? describeSchema(schema, holders) : items && describeType(items, holders);
  const { select, ref } = options ?? {};
  return [instance, select, typeof ref === 'string' ? ref : undefined, within];
}
