SELECT 'HAVE ' || coalesce(string_agg(op, ' ' ORDER BY op), '') FROM (TABLE ledger UNION ALL TABLE party) AS ops;
SELECT 'VALUE ' || key || ' ' || value FROM entity ORDER BY key;

SELECT 'TOTAL coins ' || sum(coins) FROM player;
SELECT 'TOTAL items ' || count(*) FROM inventory;
SELECT 'TOTAL unearned-xp ' || (SELECT sum(xp) FROM player) - 10 * count(*) FROM quest WHERE done;
SELECT 'TOTAL rooms-with-no-door ' || (SELECT count(*) FROM room) - count(*) FROM doorway;

-- The ledger stands for the writes only if it agrees with what they changed.
SELECT 'TOTAL unlisted-' || class || ' ' || effect - (
    SELECT coalesce(sum(split_part(op, '-', 2)::int), 0) FROM ledger WHERE split_part(op, '-', 1) = class
) FROM (VALUES
    ('currency', (SELECT coins - 1000 FROM player WHERE name = 'bob')),
    ('inventory_transfer', (SELECT coalesce(sum(item), 0) FROM inventory WHERE owner = 'bob')),
    ('quest_completion', (SELECT coalesce(sum(id), 0) FROM quest WHERE done)),
    ('builder_commit', (SELECT coalesce(sum(id), 0) FROM room))
) AS effects (class, effect);
