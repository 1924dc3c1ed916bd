import { clock, newReplica } from '../support/rig.js';

it("G4: a page does not outlive its part's delete, at whichever step of the page's load that comes", async () => {
  const [app, writer] = [newReplica(), newReplica()];
  // No message can help it.
  app.connection.delays = (leg) => (leg === 'message' ? Infinity : 2);
  const pageAfterDeleteAt = async (delay: number) => {
    const [page, part] = [`page:${delay}`, `part:${delay}`];
    await writer.set(part, 'old');
    await Promise.all([
      app.read(page, () => app.read(part, () => 'new')),
      clock.sleep(delay).then(() => writer.delete(part)),
    ]);
    return writer.get(page);
  };

  const pages = [];
  for (let delay = 0; delay < 30; delay++) pages.push(await clock.run(pageAfterDeleteAt(delay)));

  expect(new Set(pages)).toEqual(new Set(['new', undefined]));
});

it("G4: a part's change that a full store has refused ends the page for its own process", async () => {
  const app = newReplica();
  const page = () => clock.run(app.read('page', () => app.read('part', () => 'old'), { local: false }));
  await page();
  app.connection.setFull(true);

  expect(await clock.run(app.set('part', 'new'))).toBe('queued');
  expect(await page()).toBe('new');
  app.connection.setFull(false);
});
