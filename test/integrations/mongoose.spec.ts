import { startMongodb } from '../../scripts/lib/mongodb-server.mjs';
import { useFleet } from '../support/fleet.js';
import { describeFound, describeHandedTransactions } from './found.js';
import { describeBoot } from './mongoose/boot.js';
import { describeDocuments } from './mongoose/documents.js';
import { describeQueries } from './mongoose/queries.js';
import { describeOrm } from './suite.js';

const fleet = useFleet(2);
let mongodb: Awaited<ReturnType<typeof startMongodb>>;
beforeAll(async () => void (mongodb = await startMongodb()));
afterAll(() => mongodb.stop());

const ormIn = (file: string) => ({ adapter: new URL(`mongoose/${file}`, import.meta.url), url: () => mongodb.url });

describe.each([
  ['Mongoose 9', ormIn('adapter.mjs')],
  ['Mongoose 8', ormIn('adapter-8.mjs')],
])('%s', (_, orm) => {
  describeOrm(fleet, orm);
  describeFound(fleet, orm);
  describeHandedTransactions(fleet, orm);
  describeDocuments(fleet, orm);
  describeQueries(fleet, orm);
});

describeBoot(fleet, ormIn('adapter.mjs'));
