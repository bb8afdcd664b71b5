#!/bin/sh
# Pays coins from one player to another for about four seconds. Redis runs each script as one transaction.
set -eu

pay='redis.call("DECRBY", "ann", ARGV[1]); redis.call("INCRBY", "bob", ARGV[1]); redis.call("RPUSH", "ledger", ARGV[1])'
for id in $(seq 40); do
  echo "BEGIN $id class=currency"
  sh client.sh EVAL "$pay" 0 "$id" >/dev/null
  echo "ACK $id"
  sleep 0.1
done
