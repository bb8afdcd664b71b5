#!/bin/sh
# Makes a small private cluster in `data`. Its arguments are lines for postgresql.conf.
set -eu

initdb --no-sync --wal-segsize=1 --auth=trust --username=game --locale=C --encoding=UTF8 data >/dev/null
printf '%s\n' "listen_addresses = ''" 'shared_buffers = 2MB' 'max_connections = 5' 'autovacuum = off' \
  'max_worker_processes = 0' 'jit = off' "log_line_prefix = ''" "$@" >>data/postgresql.conf

# Single-user mode needs no server, and ends with a clean shutdown.
postgres --single -j -D data -c exit_on_error=on postgres <schema.sql >/dev/null
