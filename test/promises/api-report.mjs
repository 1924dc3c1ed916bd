// Compares the public API of the build with the reports in `api`. With --update, it rewrites them instead.
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectRoot } from '../../scripts/lib/programs.mjs';

const packageJsonFullPath = join(projectRoot, 'package.json');
const { name, exports } = JSON.parse(readFileSync(packageJsonFullPath, 'utf8'));
const declarationsOf = (entry) => join(projectRoot, exports[entry].import.replace(/\.js$/, '.d.ts'));

for (const entry of Object.keys(exports).filter((entry) => exports[entry].import)) {
  const config = ExtractorConfig.prepare({
    packageJsonFullPath,
    configObjectFullPath: undefined,
    configObject: {
      projectFolder: projectRoot,
      mainEntryPointFilePath: declarationsOf(entry),
      newlineKind: 'lf',
      compiler: {
        overrideTsconfig: {
          compilerOptions: { module: 'nodenext', strict: true, skipLibCheck: true, types: ['node'] },
          files: [declarationsOf(entry)],
        },
      },
      apiReport: {
        enabled: true,
        reportFileName: entry === '.' ? name : entry.slice(2),
        reportFolder: '<projectFolder>/test/promises/api',
        reportTempFolder: '<projectFolder>/.cache/api',
        // Users depend on a type that an export mentions, even if they can't import it. The other entry points
        // mention only the root's.
        includeForgottenExports: entry === '.',
      },
    },
  });
  const { succeeded } = Extractor.invoke(config, {
    localBuild: process.argv.includes('--update'),
    printApiReportDiff: true,
  });
  console.log(`${entry}: ${succeeded ? 'as reported' : 'CHANGED. If that is meant, run "npm run api:update".'}`);
  if (!succeeded) process.exitCode = 1;
}
