#!/bin/sh
# Plays the eight classes for about three seconds.
set -eu

rounds=20
rounds_per_batch=5

say() { printf '\\echo %s\n' "$*"; }

# critical CLASS SQL: one transaction, acknowledged when its COMMIT returns.
critical() {
  say "BEGIN $1-$round class=$1"
  echo "BEGIN; $2; INSERT INTO ledger VALUES ('$1-$round'); COMMIT;"
  say "ACK $1-$round"
}

# batched CLASS: acknowledged from memory, and saved by the next batch.
batched() {
  say "BEGIN $1-$round class=$1 key=$1 value=$round"
  say "ACK $1-$round"
}

save_batch() {
  echo "INSERT INTO entity VALUES ('combat', $round), ('npc_autonomy', $round), ('memory', $round)
        ON CONFLICT (key) DO UPDATE SET value = excluded.value;"
}

play_round() {
  critical currency "UPDATE player SET coins = coins - $round WHERE name = 'ann';
                     UPDATE player SET coins = coins + $round WHERE name = 'bob'"
  critical inventory_transfer "DELETE FROM inventory WHERE item = $round; INSERT INTO inventory VALUES ('bob', $round)"
  critical quest_completion "UPDATE quest SET done = true WHERE id = $round;
                             UPDATE player SET xp = xp + 10 WHERE name = 'ann'"
  critical builder_commit "INSERT INTO room VALUES ($round); INSERT INTO doorway VALUES ($round)"
  batched combat
  batched npc_autonomy
  batched memory
  say "BEGIN party-$round class=party"
  echo "INSERT INTO party VALUES ('party-$round');"
  say "ACK party-$round"
}

for round in $(seq $rounds); do
  play_round
  [ $((round % rounds_per_batch)) != 0 ] || save_batch
  printf '%s\n' "SELECT pg_sleep(0.12) \\g /dev/null"
done | sh client.sh
