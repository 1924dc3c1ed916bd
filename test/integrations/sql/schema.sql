CREATE EXTENSION tablefunc;
CREATE TABLE bystander (n int);
CREATE TABLE orders (id int PRIMARY KEY, total int NOT NULL DEFAULT 0, ref text DEFAULT gen_random_uuid(), at date);
INSERT INTO orders (id) VALUES (1);

-- Each of these tables writes orders in a way of its own.
CREATE FUNCTION add_to_total(amount int) RETURNS int LANGUAGE sql
  BEGIN ATOMIC UPDATE orders SET total = total + amount RETURNING total; END;
CREATE FUNCTION count_line() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM Add_To_Total(1); RETURN NEW; END';
CREATE FUNCTION count_anywhere() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN EXECUTE format('UPDATE %I SET total = total + 1', TG_ARGV[0]); RETURN NEW; END $$;
CREATE TABLE line (n int);
CREATE TRIGGER counted AFTER INSERT ON line FOR EACH ROW EXECUTE FUNCTION count_line();
CREATE TRIGGER tried AFTER DELETE ON line EXECUTE FUNCTION count_line();
CREATE TABLE ruled (n int);
CREATE RULE counted AS ON INSERT TO ruled DO INSTEAD UPDATE orders SET total = total + 1;
CREATE TABLE numbered (n int DEFAULT add_to_total(1));
CREATE TABLE dynamic (n int);
CREATE TRIGGER counted AFTER INSERT ON dynamic FOR EACH ROW EXECUTE FUNCTION count_anywhere('orders');

-- A trigger that writes no other table, but sets a key that cascades.
CREATE TABLE topic (slug text PRIMARY KEY, title text, views int);
CREATE TABLE post (slug text REFERENCES topic ON UPDATE CASCADE);
CREATE FUNCTION make_slug() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.slug = lower(NEW.title); RETURN NEW; END';
CREATE TRIGGER slugged BEFORE UPDATE ON topic FOR EACH ROW EXECUTE FUNCTION make_slug();
INSERT INTO topic VALUES ('a', 'A');
INSERT INTO post VALUES ('a');

CREATE ROLE app LOGIN PASSWORD 'secret';
CREATE TABLE member (name text);
CREATE TABLE document (title text);
ALTER TABLE document ENABLE ROW LEVEL SECURITY;
CREATE POLICY members ON document USING (EXISTS (SELECT FROM member WHERE name = current_user));
INSERT INTO document VALUES ('plans');

CREATE TABLE invoice (tenant text);
ALTER TABLE invoice ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON invoice USING (tenant = current_setting('app.tenant', true));
INSERT INTO invoice VALUES ('a'), ('b');
CREATE FUNCTION enter(tenant text) RETURNS text LANGUAGE sql AS $$ SELECT set_config('app.tenant', tenant, true) $$;
CREATE FUNCTION become(tenant text) RETURNS text LANGUAGE plpgsql
  AS $$ BEGIN SET LOCAL "app.tenant" = 'b'; IF tenant = 'a' THEN SET LOCAL "app.tenant" = 'a'; END IF; RETURN tenant; END $$;

CREATE SCHEMA a CREATE TABLE product (tenant text);
CREATE SCHEMA b CREATE TABLE product (tenant text);
INSERT INTO a.product VALUES ('a');
INSERT INTO b.product VALUES ('b');

CREATE TABLE score (who text, what text, n int);
CREATE VIEW scores AS SELECT * FROM crosstab('SELECT who, what, n FROM score') AS (who text, n int);
INSERT INTO score VALUES ('ann', 'go', 1);

CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE child (id int);

CREATE TABLE "Team" (id int PRIMARY KEY);
CREATE TABLE "Player" (id int PRIMARY KEY, "teamId" int NOT NULL REFERENCES "Team" DEFERRABLE INITIALLY DEFERRED);
INSERT INTO "Team" VALUES (1);
INSERT INTO "Player" VALUES (1, 1);

GRANT USAGE ON SCHEMA a, b TO app;
GRANT ALL ON ALL TABLES IN SCHEMA public, a, b TO app;
