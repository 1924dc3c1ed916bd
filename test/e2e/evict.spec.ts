import { Cached, CacheEvict } from '../../lib/index.js';
import { Gate } from '../support/gate.js';
import { bootWith } from './app.js';

class Users {
  names = new Map([
    [1, 'Ada'],
    [2, 'Bo'],
  ]);
  gate?: Gate;
  readonly reading = new Gate();

  @Cached({ key: (id) => `user:${id}`, tags: (id) => ['users', `user:${id}`] })
  async find(id: number) {
    const name = this.names.get(id);
    this.reading.open();
    await this.gate?.passed;
    return name;
  }

  @CacheEvict({ key: (id) => `user:${id}` }) async byKey(id: number) {
    return this.shout(id);
  }
  @CacheEvict({ key: (id) => [`user:${id}`, 'user:2'] }) async byKeys(id: number) {
    return this.shout(id);
  }
  @CacheEvict({ key: 'user:1' }) async byFixedKey(id: number) {
    return this.shout(id);
  }
  @CacheEvict({ tags: (id) => [`user:${id}`] }) async byTag(id: number) {
    return this.shout(id);
  }
  @CacheEvict({ tags: ['users'] }) async byFixedTag(id: number) {
    return this.shout(id);
  }
  @CacheEvict({ resultTags: (result) => [`user:${result.id}`] }) async byResult(id: number) {
    return this.shout(id);
  }
  @CacheEvict({ key: 'user:1' }) @CacheEvict({ tags: ['user:2'] }) async byTwoDecorators(id: number) {
    return this.shout(id);
  }
  @CacheEvict({ tags: ['users'] }) async failing(id: number) {
    this.shout(id);
    throw new Error('refused');
  }
  @CacheEvict({ key: (user) => `user:${user.id}` }) async renumber(user: { id: number }) {
    this.shout(user.id++);
  }
  @CacheEvict({ key: 'user:1', resultTags: () => [''] }) async badResultTags(id: number) {
    return this.shout(id);
  }

  /** Changes both rows, so a row that is read unchanged came from the cache. */
  private shout(id: number) {
    for (const [each, name] of this.names) this.names.set(each, name.toUpperCase());
    return { id };
  }
}

async function warmed() {
  const { service } = await bootWith(Users);
  const readBoth = () => Promise.all([service.find(1), service.find(2)]);
  await readBoth();
  return { service, readBoth };
}

describe('@CacheEvict', () => {
  it.each([
    ['byKey', 'Bo'],
    ['byKeys', 'BO'],
    ['byFixedKey', 'Bo'],
    ['byTag', 'Bo'],
    ['byFixedTag', 'BO'],
    ['byResult', 'Bo'],
    ['byTwoDecorators', 'BO'],
  ] as const)('%s invalidates what it names before its caller resumes', async (method, second) => {
    const { service, readBoth } = await warmed();

    expect(await service[method](1)).toEqual({ id: 1 });
    expect(await readBoth()).toEqual(['ADA', second]);
  });

  it('invalidates when the method throws, for it may have written first', async () => {
    const { service, readBoth } = await warmed();

    await expect(service.failing(1)).rejects.toThrow('refused');
    expect(await readBoth()).toEqual(['ADA', 'BO']);
  });

  it('takes its keys from the arguments as they were given', async () => {
    const { service, readBoth } = await warmed();

    await service.renumber({ id: 1 });

    expect(await readBoth()).toEqual(['ADA', 'Bo']);
  });

  it('reports bad resultTags, and still invalidates the rest', async () => {
    const { service, readBoth } = await warmed();

    await expect(service.badResultTags(1)).rejects.toThrow('A tag must be');
    expect(await readBoth()).toEqual(['ADA', 'Bo']);
  });

  it.each(['byKey', 'byTag'] as const)('G4: %s overtakes a load that read the old row', async (method) => {
    const { service } = await bootWith(Users);
    service.gate = new Gate();
    const early = service.find(1);
    await service.reading.passed;

    await service[method](1);
    service.gate.open();
    await early;

    expect(await service.find(1)).toBe('ADA');
  });

  it('only calls the method on an instance that has no cache', async () => {
    const { readBoth } = await warmed();

    expect(await new Users().byFixedTag(1)).toEqual({ id: 1 });
    expect(await readBoth()).toEqual(['Ada', 'Bo']);
  });
});
