/**
 * The tables whose writes end cache entries. A real site adds a view many times a second, and the list of the most read would
 * then never stay cached. So `news_views` is left out, and that list catches up when its ttl ends.
 */
export const FOLLOWED_TABLES = ['news_articles'];

/**
 * Makes the two tables and, if they are empty, 5,000 made-up articles with so many `views`. The statements run as one
 * transaction, behind a lock, so replicas may boot together.
 */
export const schemaSql = (views: number): string => `
  SELECT pg_advisory_xact_lock(hashtext('news_schema'));

  CREATE TABLE IF NOT EXISTS news_articles (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    section text NOT NULL,
    title text NOT NULL,
    body text NOT NULL,
    published_at timestamptz NOT NULL DEFAULT now()
  );
  CREATE TABLE IF NOT EXISTS news_views (
    article_id integer NOT NULL,
    reader_id integer NOT NULL,
    seconds_read integer NOT NULL
  );

  INSERT INTO news_articles (section, title, body, published_at)
  SELECT
    (ARRAY['world', 'business', 'science', 'culture', 'sport'])[1 + n % 5],
    concat_ws(' ',
      (ARRAY['Council', 'Harbour', 'University', 'Museum', 'Railway', 'Observatory', 'League'])[1 + n % 7],
      (ARRAY['approves', 'delays', 'unveils', 'reviews'])[1 + n % 4],
      (ARRAY['winter', 'ten-year', 'disputed', 'revised', 'modest', 'joint', 'long-awaited', 'final', 'new'])[1 + n % 9],
      (ARRAY['budget', 'timetable', 'expansion', 'survey', 'merger'])[1 + n % 11 % 5]),
    repeat('The decision follows months of talks, and more details are expected next week. ', 10),
    now() - (5000 - n) * interval '10 minutes'
  FROM generate_series(1, 5000) AS n
  WHERE NOT EXISTS (SELECT FROM news_articles);

  INSERT INTO news_views
  SELECT 1 + floor(5000 * random() ^ 2)::integer * 37 % 5000, floor(50000 * random()), 5 + floor(300 * random())
  FROM generate_series(1, ${views})
  WHERE NOT EXISTS (SELECT FROM news_views);

  CREATE INDEX IF NOT EXISTS news_articles_by_section ON news_articles (section, id);
  ANALYZE news_articles, news_views;
`;
