import { chaosTests } from './chaos.js';
import { commandTests } from './command.js';
import { installedTests } from './installed.js';
import { lossTests } from './losses.js';
import { migrationTests } from './migrations.js';
import { readTests } from './reads.js';
import { useRig } from './rig.js';
import { writerTests } from './writers.js';

// One file, so that they share their servers and processes.
const rig = useRig();

describe('every writer', () => writerTests(rig));
describe('no change is lost', () => lossTests(rig));
describe('migrations', () => migrationTests(rig));
describe('what is installed', () => installedTests(rig));
describe('reading the changes', () => readTests(rig));
describe('the command', () => commandTests(rig));
describe('chaos', () => chaosTests(rig));
