/** The differential test, at a seed that meets the fault. If its generators change, a longer run finds another. */
const differential = (seed, like = '') => ({
  name: `the differential test at seed ${seed} ${like}`.trim(),
  args: ['test/rows/cli.mjs', '--seed', String(seed), '--operations', '2500', '--like', like],
  passed: /^PASSED$/m,
  noticed: /^FAILED (an old answer)/m,
});

/**
 * Each makes one rule of tags by row too narrow. A fault that few queries meet has a pattern for those.
 *
 * @type {import('./guards.mjs').Guard[]}
 */
// prettier-ignore
export const ROW_GUARDS = [
  ['insert', 1, 'rules', '[insertTag(tag), deleteTag(tag)]', '[deleteTag(tag)]'],
  ['delete', 1, 'rules', '[insertTag(tag), deleteTag(tag)]', '[insertTag(tag)]'],
  ['deciding-columns', 3, 'rules', 'changesOf(deciding)', 'changesOf([])'],
  ['shown-rows', 1, 'rules', 'rows: rowsBy(name, { path: name.path! })', 'rows: undefined'],
  ['shown-columns', 1, 'rules', 'changesOf(used)', 'changesOf(deciding)'],
  ['null-name', 1, 'rules', 'shapeOf(key).isNotNull && ', ''],
  ['one-row', 1, 'rules', 'path && isOneRow(origin!.table, all)', 'path'],
  ['one-row-shown', 1, 'rules', 'needsRow: true', 'needsRow: false', 'WHERE p.a (=|<>)'],
  ['collation', 15, 'schema', 'isExact ? KEY_KINDS', 'true ? KEY_KINDS'],
  ['exact-types', 30, 'tags', "[25, 'text'],", "[25, 'text'], [1700, 'text'],", "WHERE r0.id = '.\\.50'"],

  ['or', 3, 'facts', 'commonTo(condition.args.map(factsOf))', 'condition.args.flatMap(factsOf)'],
  ['every-branch', 3, 'facts', 'lists.length < branches.length', 'false'],
  ['all-constants', 2, 'facts', 'constants.length === others.length', 'constants.length > 0'],
  ['one-constant', 1, 'facts', ' && fact.constants.length === 1 && !fact.constants[0]!.isArray', '', 'WHERE p.a <>'],
  ['through-page', 1, 'facts', 'block.hasLimit || block.hasOffset || ', '', 'LIMIT 3\\) s WHERE'],
  ['through-window', 4, 'facts', " || block.distinct === 'on' || block.isOpaque", ''],
  ['within-left', 11, 'facts', "kind === 'left' ? factsWithin(left)", "false ? factsWithin(left)"],
  ['single-row', 1, 'facts', 'key.every((name) => names.includes(name))', 'true'],
  ['single-group', 3, 'facts', 'relation.isAggregated && isOneGroup', 'relation.isAggregated'],

  ['where', 4, 'uses', 'block.where, Use.Decides', 'block.where, Use.Shown'],
  ['order', 3, 'uses', 'showsAll ? Use.Shown : Use.Decides', 'Use.Shown'],
  ['groups', 1, 'uses', 'this.expression(one, Use.Decides', 'this.expression(one, Use.Shown'],
  ['distinct', 1, 'uses', "block.distinct === 'rows' ? Use.Decides : use", 'use'],
  ['empty-aggregate', 3, 'uses', 'isFiltered ? facts : demand.facts', 'facts'],
  ['repeats-window', 11, 'uses', 'if (block.isOpaque) return Use.Decides;', ''],
  ['repeats-count', 1, 'uses', 'return counted;', 'return Use.None;'],
  ['repeats-offset', 3, 'uses', 'return block.hasOffset || ', 'return '],
  ['repeats-limit', 169, 'uses', '(block.hasLimit && block !== this.top)', 'false'],
  ['inner-join', 1, 'uses', "const use = kind === 'left'", "const use = kind !== 'full'"],
  ['left-side', 1, 'uses', "kind === 'inner' ?", "kind !== 'full' ?"],
  ['full-join', 1, 'uses', "kind === 'full' ? []", 'false ? []', 'SELECT p.a, c.b FROM .* FULL JOIN'],
  ['on-right', 4, 'uses', 'isRight.has(column) ? Use.Decides : use', 'use'],
  ['on-left', 6, 'uses', 'isRight.has(column) ? Use.Decides : use', 'isRight.has(column) ? Use.Decides : Use.Shown'],
  ['shown-parents', 1, 'uses', 'return use === Use.Shown ?', 'return true ?'],
  ['lateral', 8, 'uses', 'relation.outerColumns) mark(column, use)', 'relation.outerColumns) mark(column, Use.Shown)'],
  ['correlated', 4, 'uses', 'place.mark(column, use);', 'place.mark(column, Use.Shown);'],
  ['outer-path', 6, 'uses', " && !expression.isOuter", ''],

  ['right-join', 1, 'bind', "'left', right.relation, left.relation", "'left', left.relation, right.relation", 'RIGHT JOIN'],
  ['set-operation', 1, 'bind', 'block.conditions.push(...block.from.columns', 'void (block.from.columns'],
  ['operator', 3, 'expressions', "builtInName(name) !== '=' || ", ''],
  ['filter', 10, 'expressions', ' && !call.agg_filter', ''],
  ['window-operands', 1, 'expressions', 'block.conditions.push(...this.all(operands, scope));', ''],
  ['cut-cast', 8, 'constants', 'typmods ? undefined', 'false ? undefined'],
  ['integer-text', 3, 'key-values', 'String(BigInt(value))', 'value'],
  ['rounded-integer', 6, 'key-values', 'Number.isSafeInteger(value)', 'Number.isInteger(value)'],
  ['uuid-text', 169, 'key-values', "if (kind === 'text')", "if (kind !== 'integer')"],
  ['hidden-field', 11, 'key-values', 'isHidden ? undefined', 'false ? undefined'],
].map(([name, seed, file, replace, replacement, like]) => ({
  name: `rows-${name}`,
  file: `lib/sql/rows/${file}.ts`,
  replace,
  with: replacement,
  checks: [differential(seed, like)],
}));
