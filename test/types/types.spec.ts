import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ownedDirectory } from '../../scripts/lib/child.mjs';
import { projectRoot } from '../../scripts/lib/programs.mjs';
import { run } from '../install/run.js';

const CASES = join(projectRoot, 'test/types/cases');
const FILES = readdirSync(CASES);
const app = ownedDirectory('types');
let report = '';

// The build is copied into an app, since inside its own project the compiler lets code name what isn't exported.
beforeAll(async () => {
  const modules = join(app.path, 'node_modules');
  cpSync(CASES, app.path, { recursive: true });
  writeFileSync(join(app.path, 'package.json'), '{ "type": "module" }');
  mkdirSync(modules);
  for (const name of readdirSync(join(projectRoot, 'node_modules'))) {
    symlinkSync(join(projectRoot, 'node_modules', name), join(modules, name));
  }
  for (const part of ['package.json', 'dist/esm']) {
    cpSync(join(projectRoot, part), join(modules, 'nestjs-stampede', part), { recursive: true });
  }
  const flags = '--strict --declaration --experimentalDecorators --skipLibCheck --module nodenext --types node';
  report = await run(app.path, ['node', 'node_modules/typescript/bin/tsc', ...flags.split(' '), ...FILES]).catch(
    String,
  );
}, 180_000);
afterAll(() => app.remove());

describe.each(FILES)('%s', (file) => {
  const lines = readFileSync(join(CASES, file), 'utf8').split('\n');
  const expected = lines.flatMap((text, index) => {
    const [code, error] = text.trim().split(' // error: ');
    return error ? [{ line: index + 1, code, error }] : [];
  });
  /** A message begins with its place, and goes on in indented lines. */
  const messages = () => report.split(/\n(?! )/).filter((message) => message.startsWith(`${file}(`));
  const isAt = (line: number, message: string) => message.startsWith(`${file}(${line},`);

  it('compiles, but for the lines marked "error"', () => {
    expect(messages().filter((message) => !expected.some(({ line }) => isAt(line, message)))).toEqual([]);
  });

  it.each(expected)('refuses $code', ({ line, error }) => {
    expect(
      messages()
        .filter((message) => isAt(line, message))
        .join('\n'),
    ).toContain(error);
  });
});
