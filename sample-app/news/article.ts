export const SECTIONS = ['world', 'business', 'science', 'culture', 'sport'] as const;
export type Section = (typeof SECTIONS)[number];

const SUMMARY_LENGTH = 120;

/** Listed in the cache's `classes`, so that a hit is an `Article` too, with its methods. */
export class Article {
  id!: number;
  section!: Section;
  title!: string;
  body!: string;
  publishedAt!: Date;

  summary(): string {
    return this.body.length > SUMMARY_LENGTH ? `${this.body.slice(0, SUMMARY_LENGTH)}…` : this.body;
  }
}

export interface Headline {
  id: number;
  title: string;
}

export interface RankedHeadline extends Headline {
  readers: number;
}

export interface HomePage {
  /** The newest article. */
  lead?: Article;
  latest: Headline[];
  mostRead: RankedHeadline[];
}
