import { hasSecret, pack, unpack } from './contents.mjs';
import { valueOf } from './planted.js';
import { PASSWORD } from './workload.mjs';

it('a chaos run sees a value that another caller has changed or that has lost a type, and a secret in a text', () => {
  const cached = pack(valueOf('busy:0'));
  expect(unpack(cached).damage).toBeUndefined();
  expect(unpack(cached).damage).toContain('a caller');
  const untyped = pack(valueOf('busy:0'));
  expect(unpack({ ...untyped, contents: { ...untyped.contents, at: 0 } }).damage).toBeDefined();

  expect([cached.contents.text, PASSWORD, 'busy:0'].map((text) => hasSecret(`Error: ${text}`))).toEqual([
    true,
    true,
    false,
  ]);
});
