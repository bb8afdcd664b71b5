#!/bin/sh
# Redis with only an append-only file, on a Unix socket. The argument is its `appendfsync`.
set -eu

exec redis-server --port 0 --unixsocket "$LASTWRITE_SOCKETS/redis" --dir data --save '' \
  --appendonly yes --appendfsync "$1"
