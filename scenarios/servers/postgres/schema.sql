-- Each critical write adds its id here in its own transaction. Nothing in the game reads it.
CREATE TABLE ledger (op text NOT NULL);
CREATE TABLE player (name text PRIMARY KEY, coins int NOT NULL, xp int NOT NULL);
CREATE TABLE inventory (owner text NOT NULL, item int NOT NULL);
CREATE TABLE quest (id int PRIMARY KEY, done bool NOT NULL);
CREATE TABLE room (id int PRIMARY KEY);
CREATE TABLE doorway (room int NOT NULL);
-- What the periodic batch saves.
CREATE TABLE entity (key text PRIMARY KEY, value int NOT NULL);
-- PostgreSQL empties an unlogged table after a crash.
CREATE UNLOGGED TABLE party (op text NOT NULL);

INSERT INTO player VALUES ('ann', 1000, 0), ('bob', 1000, 0);
INSERT INTO inventory SELECT 'ann', generate_series(1, 50);
INSERT INTO quest SELECT generate_series(1, 50), false;

-- The templates are two thirds of the cluster's files.
UPDATE pg_database SET datistemplate = false;

DROP DATABASE template0;

DROP DATABASE template1;
