// npm run mutate -- fence publish
import { installDependencies } from '../../scripts/lib/install.mjs';
import { previousRelease } from '../../scripts/lib/previous-release.mjs';
import { GUARDS } from './guards.mjs';
import { mutate } from './mutate.mjs';

const names = process.argv.slice(2);
const known = GUARDS.map(({ name }) => name);
const unknown = names.find((name) => !known.includes(name));
if (unknown !== undefined) {
  console.error(`There is no guard "${unknown}". Give none, for all, or some of: ${known.join(', ')}.`);
  process.exit(2);
}

installDependencies();
// It imports the compiler, which may only now be there.
const { build, scratchCopy } = await import('./scratch-copy.mjs');
// The copy has no history to build it from.
await previousRelease();
const guards = GUARDS.filter(({ name }) => names.length === 0 || names.includes(name));
const copy = scratchCopy();
try {
  const problems = await mutate(guards, { directory: copy.path, build, print: console.log });
  console.log(
    problems > 0 ? `FAILED. Problems: ${problems}` : `PASSED. Guards taken out and noticed: ${guards.length}`,
  );
  process.exitCode = problems > 0 ? 1 : 0;
} finally {
  copy.remove();
}
