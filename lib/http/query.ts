/** Parsers stop reading at some number of parameters, and then their order decides which ones the handler sees. */
const MAX_PARAMETERS = 256;
/** The name that a parser may file a parameter under: `sort` for `sort[price]`, `sort.price` and `[sort]`. */
const ROOT = /[^[\].]+/;

/**
 * A query with its parameters in the order of their names, and with only the `allowed` ones. Those of one name keep
 * their order, and each its spelling. Gives `undefined` for a query that parsers may disagree about.
 */
export function normalQuery(query: string, allowed: ReadonlySet<string> | undefined): string | undefined {
  if (!allowed && !query.includes('&')) return query;
  const pairs = query.split('&', MAX_PARAMETERS + 1);
  if (pairs.length > MAX_PARAMETERS) return undefined;
  const kept: { root: string; pair: string }[] = [];
  for (const pair of pairs) {
    const name = nameOf(pair);
    if (name === undefined) return undefined;
    const root = rootOf(name);
    if (!allowed || allowed.has(root)) kept.push({ root, pair });
  }
  return kept
    .sort((a, b) => (a.root < b.root ? -1 : Number(a.root > b.root)))
    .map(({ pair }) => pair)
    .join('&');
}

/** RFC 3986, 6.2.2: `%61` is `a`, and `%c3` is `%C3`. */
export function normalEscapes(target: string): string {
  if (!target.includes('%')) return target;
  return target.replace(/%[\da-f]{2}/gi, (escape) => {
    const character = String.fromCharCode(parseInt(escape.slice(1), 16));
    return /[\w.~-]/.test(character) ? character : escape.toUpperCase();
  });
}

export function rootOf(name: string): string {
  return ROOT.exec(name)?.[0] ?? name;
}

function nameOf(pair: string): string | undefined {
  const [name] = pair.split('=', 1);
  try {
    return decodeURIComponent(name!.replaceAll('+', ' '));
  } catch {
    return undefined;
  }
}
