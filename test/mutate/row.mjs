/**
 * For tables of guards. A row has a name, which gets the `prefix`; a file of lib/, with no extension; the text to take out,
 * and what to put there; and a check.
 */
export const guardOfRow =
  (prefix = '') =>
  ([name, file, replace, replacement, check]) => ({
    name: prefix + name,
    file: `lib/${file}.ts`,
    replace,
    with: replacement,
    checks: [check],
  });
