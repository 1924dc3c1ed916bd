import { projectRoot } from '../../scripts/lib/programs.mjs';
import { runNode } from '../mutate/checks.mjs';

it('G4: under random schemas, queries and writes, every hit is what the database would answer', async () => {
  const { output } = await runNode(['test/rows/cli.mjs', '--seed', '3', '--operations', '5000'], projectRoot, 110_000);

  expect(output).toMatch(/^PASSED$/m);
}, 120_000);
