CREATE TABLE author (id int PRIMARY KEY, name text NOT NULL, email text NOT NULL UNIQUE);
CREATE TABLE article (
  id int PRIMARY KEY,
  slug text NOT NULL UNIQUE,
  title text NOT NULL,
  body text NOT NULL,
  published_at timestamptz NOT NULL,
  author_id int NOT NULL REFERENCES author
);
CREATE TABLE comment (
  id int PRIMARY KEY,
  body text NOT NULL,
  article_id int NOT NULL REFERENCES article,
  author_id int NOT NULL REFERENCES author
);
CREATE TABLE subscription (
  reader_id int REFERENCES author,
  author_id int REFERENCES author,
  PRIMARY KEY (reader_id, author_id)
);
CREATE INDEX ON article (published_at);
CREATE INDEX ON article (author_id);
CREATE INDEX ON comment (article_id);
