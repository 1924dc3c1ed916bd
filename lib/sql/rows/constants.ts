import type { A_Const, Node, TypeName } from 'libpg-query';
import type { Constant } from './query.js';
import type { KeyKind } from './tags.js';

const CASTS = new Map<string, KeyKind>([
  ['int2', 'integer'],
  ['int4', 'integer'],
  ['int8', 'integer'],
  ['text', 'text'],
  ['varchar', 'text'],
  ['uuid', 'uuid'],
]);

/** The names in a list such as `schema.table.*`, without the star. */
export function namesIn(nodes: readonly Node[] = []): string[] {
  return nodes.flatMap((node) => ('String' in node ? [node.String.sval ?? ''] : []));
}

/** The name of a function, operator or type, unless it is qualified as one of the app's. */
export function builtInName(nodes: readonly Node[] | undefined): string | undefined {
  const [name, schema = 'pg_catalog'] = namesIn(nodes).toReversed();
  return schema === 'pg_catalog' ? name : undefined;
}

/** A literal or a parameter, with at most one cast, which leaves its value as it is. */
export function constantOf(node: Node | undefined): Constant | undefined {
  if (!node) return undefined;
  if ('ParamRef' in node) return { value: { parameter: node.ParamRef.number ?? 0 } };
  if ('A_Const' in node) return literalOf(node.A_Const);
  if (!('TypeCast' in node)) return undefined;
  const constant = constantOf(node.TypeCast.arg);
  const type = kindOf(node.TypeCast.typeName);
  return constant && type && (constant.type ?? type) === type ? { ...constant, type } : undefined;
}

/** The parser leaves out a value that is zero or empty. */
function literalOf({ isnull, sval, ival, fval }: A_Const): Constant | undefined {
  if (isnull) return { value: { literal: null } };
  if (sval) return { value: { literal: sval.sval ?? '' } };
  return ival || fval ? { value: { literal: fval?.fval ?? String(ival?.ival ?? 0) }, type: 'integer' } : undefined;
}

/** A cast to `varchar(3)` cuts its value. */
function kindOf({ names, typmods }: TypeName = {}): KeyKind | undefined {
  return typmods ? undefined : CASTS.get(builtInName(names) ?? '');
}
