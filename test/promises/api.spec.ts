import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectRoot } from '../../scripts/lib/programs.mjs';
import { run } from '../install/run.js';

const REPORTS = join(projectRoot, 'test/promises/api');

describe('the public API', () => {
  it('is as its reports say', async () => {
    const output = await run(projectRoot, ['node', 'test/promises/api-report.mjs']);

    expect(output.match(/: as reported$/gm)).toHaveLength(readdirSync(REPORTS).length);
  }, 180_000);

  describe.each(readdirSync(REPORTS))('in %s', (file) => {
    const lines = readFileSync(join(REPORTS, file), 'utf8').split('\n');

    it('has a doc comment on every export and member', () => {
      expect(lines.filter((_line, index) => lines[index - 1]?.includes('(undocumented)'))).toEqual([]);
    });

    it("has no `any` but for a type parameter's default", () => {
      expect(
        lines.filter((line) => /\bany\b/.test(line.replace(/ = (any|\(\.\.\.args: any\[\]\) => any)[,>]/g, ''))),
      ).toEqual([]);
    });
  });
});
