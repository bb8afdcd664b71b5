#!/bin/sh
# A bank in SQLite. Usage: sqlite.sh setup | work COMMITS | recover, with JOURNAL_MODE and SYNCHRONOUS set.
set -eu

sql() {
  sqlite3 -bail -batch -init /dev/null -cmd "pragma synchronous=$SYNCHRONOUS" \
    -cmd "pragma journal_mode=$JOURNAL_MODE" bank.db "$@"
}

transfers() {
  # Each cycle's transfers have ids of their own.
  before=$(((LASTWRITE_CYCLE - 1) * $1))
  for id in $(seq $((before + 1)) $((before + $1))); do
    echo ".print BEGIN $id"
    echo "begin; insert into transfers values ($id); update accounts set coins = coins + sign; commit;"
    echo ".print ACK $id"
    [ "$id" != $((before + $1 / 2)) ] || echo "pragma wal_checkpoint(truncate);"
  done
}

case $1 in
setup)
  sql "create table transfers (id); insert into transfers values (0);
       create table accounts (coins, sign); insert into accounts values (100, -1), (0, 1);"
  ;;
work)
  transfers "$2" >"$TMPDIR/transfers.sql"
  sql <"$TMPDIR/transfers.sql"
  ;;
recover)
  sql "select 'CHECK ' || integrity_check from pragma_integrity_check;
       select 'HAVE ' || id from transfers;
       select 'TOTAL coins ' || sum(coins) from accounts;
       select 'TOTAL unrecorded ' || (coins + 1 - (select count(*) from transfers)) from accounts where sign = 1;" \
    >"$TMPDIR/found"
  cat "$TMPDIR/found"
  grep -qx 'CHECK ok' "$TMPDIR/found"
  ;;
esac
