import { Type } from 'class-transformer';
import { IsIn, IsInt, Length, Max, Min, NotContains } from 'class-validator';
import { type Section, SECTIONS } from './article.js';

const MAX_POSTGRES_INTEGER = 2 ** 31 - 1;
// PostgreSQL's text type can't hold this character.
const HasNoNul = (): PropertyDecorator => NotContains('\0', { message: '$property must not contain a NUL character' });

export class ArticleParams {
  @Type(() => Number)
  @IsInt()
  @Min(1)
  @Max(MAX_POSTGRES_INTEGER)
  id!: number;
}

export class SectionParams {
  @IsIn(SECTIONS)
  section!: Section;
}

export class ArticleText {
  @Length(1, 200)
  @HasNoNul()
  title!: string;

  @Length(1, 10_000)
  @HasNoNul()
  body!: string;
}

export class Draft extends ArticleText {
  @IsIn(SECTIONS)
  section!: Section;
}
