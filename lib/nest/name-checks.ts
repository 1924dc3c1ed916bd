import { checkName, checkTags, holdsObjectText, objectTextIn } from '../policy/address.js';
import type { Policy } from '../policy/policy.js';
import { NoKey } from '../values/keys/keys.js';

/** Checks the keys and tags that one method's option functions make, and names that method when they are wrong. */
export class NameChecks {
  constructor(
    private readonly where: string,
    private readonly warnOnce: (message: string) => void,
  ) {}

  /** Throws a `NoKey` for one that was made from an object's text. */
  key(made: unknown): string {
    const key = checkName('key', made, this.where);
    if (holdsObjectText(key)) throw new NoKey(objectTextIn('key', this.where));
    return key;
  }

  /** The tags that a write is to end, before it runs. One that was made from an object's text would end nothing. */
  tags(made: unknown): string[] {
    const tags = checkTags(made, this.where);
    if (tags.some(holdsObjectText)) throw new NoKey(objectTextIn('tag', this.where));
    return tags;
  }

  /** The same once the write has run, when an error would only keep the other tags from being ended. */
  resultTags(made: unknown): string[] {
    const tags = checkTags(made, this.where);
    if (tags.some(holdsObjectText)) this.warnOnce(objectTextIn('tag', this.where));
    return tags;
  }

  /** The same policy, with what its functions give for tags checked here. */
  withCheckedTags(policy: Partial<Policy>): Partial<Policy> {
    const { where } = this;
    const checked = { ...policy };
    for (const option of ['tags', 'resultTags'] as const) {
      const make = policy[option];
      if (typeof make !== 'function') continue;
      checked[option] = function (this: unknown, ...args: unknown[]): string[] {
        return checkTags(make.apply(this, args), where);
      };
    }
    return checked;
  }
}
