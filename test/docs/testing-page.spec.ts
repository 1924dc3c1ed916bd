// The examples on the testing page are tests. Importing them makes them the tests of this file.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { examplesOf, TESTING_PAGE, useScratchFolder } from './pages.js';

const file = join(useScratchFolder(), 'testing.md.ts');
writeFileSync(file, examplesOf(TESTING_PAGE)[0]);
await import(file);
