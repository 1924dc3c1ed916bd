import { useFleet } from '../support/fleet.js';
import { describeFound, describeUndoneWrites } from './found.js';
import { startLibraryDatabase } from './prisma/database.mjs';
import { describeTables } from './prisma/tables.js';
import { describeValues } from './prisma/values.js';
import { describeOrm } from './suite.js';

const fleet = useFleet(2);
let database: Awaited<ReturnType<typeof startLibraryDatabase>>;
beforeAll(async () => void (database = await startLibraryDatabase()), 120_000);
afterAll(() => database.stop());

const prisma = { adapter: new URL('prisma/adapter.mjs', import.meta.url), url: () => database.url };

describe('like every ORM', () => describeOrm(fleet, prisma));
describe('among the providers', () => describeFound(fleet, prisma));
describe('in a loader', () => describeUndoneWrites(fleet, prisma, '$executeRawUnsafe'));
describe('values, arguments, errors and set-up', () => describeValues(fleet, prisma));
describe('autoInvalidate', () => describeTables(fleet, prisma));
