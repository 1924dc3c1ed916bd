import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runNode } from './checks.mjs';

const SHOWN_LINES = 40;

/**
 * Takes each guard out of the project in `directory`, in turn, and runs its checks. Gives the number of problems.
 *
 * @param {import('./guards.mjs').Guard[]} guards
 * @param {{ directory: string, build: (directory: string) => ReturnType<typeof runNode>, print: (line: string) => void }} where
 */
export async function mutate(guards, { directory, build, print }) {
  let problems = 0;
  const fail = (problem, output = '') => {
    problems++;
    const lastLines = output.trimEnd().split('\n').slice(-SHOWN_LINES);
    print([problem, ...lastLines.filter(Boolean).map((line) => `    ${line}`)].join('\n'));
  };

  const matching = guards.filter((guard) => {
    const problem = mismatchOf(guard, directory);
    if (problem) fail(`OUTDATED ${guard.name}: ${problem}`);
    return !problem;
  });
  if (matching.length === 0) return problems;

  const built = await build(directory);
  if (!built.hasSucceeded) return (fail('BROKEN the project does not build', built.output), problems);
  const checks = new Map(matching.flatMap(({ checks }) => checks.map((check) => [check.name, check])));
  const broken = new Set();
  for (const { name, args, passed, timeLimit } of checks.values()) {
    print(`Trying ${name} with every guard in place`);
    const { hasSucceeded, isOverdue, output } = await runNode(args, directory, timeLimit);
    if (hasSucceeded && passed.test(output)) continue;
    broken.add(name);
    const failure = isOverdue ? 'runs out of time' : 'fails';
    fail(`BROKEN ${name} ${hasSucceeded ? 'checks nothing' : failure} with every guard in place`, output);
  }

  for (const guard of matching) {
    await without(guard, directory, async () => {
      const mutant = await build(directory);
      if (!mutant.hasSucceeded) return fail(`BROKEN the project does not build without ${guard.name}`, mutant.output);
      for (const { name, args, noticed, timeLimit } of guard.checks.filter(({ name }) => !broken.has(name))) {
        const { hasSucceeded, isOverdue, output } = await runNode(args, directory, timeLimit);
        const finding = !hasSucceeded && noticed.exec(output)?.[1];
        if (finding) print(`NOTICED ${guard.name}, by ${name}: ${finding}`);
        else if (hasSucceeded) fail(`SURVIVED ${guard.name}: ${name} passes without it`);
        else if (isOverdue) fail(`SURVIVED ${guard.name}: ${name} runs out of time without it`, output);
        else fail(`SURVIVED ${guard.name}: ${name} fails without it, but for another reason`, output);
      }
    });
  }
  return problems;
}

/** Why a guard's row no longer fits the source, if it doesn't. */
export function mismatchOf({ file, replace, checks }, directory) {
  if (checks.length === 0) return 'it names no check';
  const specs = checks.flatMap(({ args }) => args.filter((arg) => arg.endsWith('.spec.ts')));
  const missing = [file, ...specs].find((name) => !existsSync(join(directory, name)));
  if (missing) return `there is no ${missing}`;
  const count = readFileSync(join(directory, file), 'utf8').split(replace).length - 1;
  return count === 1 ? undefined : `its text is in ${file} ${count} times, not once`;
}

async function without(guard, directory, action) {
  const path = join(directory, guard.file);
  const source = readFileSync(path, 'utf8');
  writeFileSync(path, source.split(guard.replace).join(guard.with));
  try {
    await action();
  } finally {
    writeFileSync(path, source);
  }
}
