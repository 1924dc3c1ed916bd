import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';
import { ownedDirectory } from '../../scripts/lib/child.mjs';
import { projectRoot } from '../../scripts/lib/programs.mjs';
import { copyWorkingTree } from '../../scripts/lib/working-tree.mjs';

/** Copies the working tree, with what is not committed yet, to a folder that goes with `remove` or with this process. */
export function scratchCopy() {
  const copy = ownedDirectory('mutate');
  copyWorkingTree(copy.path);
  for (const shared of ['node_modules', '.cache']) {
    if (existsSync(join(projectRoot, shared))) symlinkSync(join(projectRoot, shared), join(copy.path, shared));
  }
  return copy;
}

/** Compiles the files that have changed. Types are not checked, since a guard that is taken out may leave them wrong. */
export async function build(directory) {
  const { compilerOptions } = JSON.parse(readFileSync(join(directory, 'tsconfig.json'), 'utf8'));
  const options = { compilerOptions: { ...compilerOptions, module: 'esnext' }, reportDiagnostics: true };
  const errors = [];
  for (const file of readdirSync(join(directory, 'lib'), { recursive: true }).filter((name) => /\.c?ts$/.test(name))) {
    const source = join(directory, 'lib', file);
    const output = join(directory, compilerOptions.outDir, file.replace(/ts$/, 'js'));
    if (existsSync(output) && statSync(output).mtimeMs > statSync(source).mtimeMs) continue;
    const { outputText, diagnostics } = ts.transpileModule(readFileSync(source, 'utf8'), {
      ...options,
      fileName: `lib/${file}`,
    });
    errors.push(...diagnostics.map(({ messageText }) => `${file}: ${ts.flattenDiagnosticMessageText(messageText)}`));
    mkdirSync(dirname(output), { recursive: true });
    writeFileSync(output, outputText);
  }
  return { hasSucceeded: errors.length === 0, output: errors.join('\n') };
}
