#!/bin/sh
set -eu

unset REDISCLI_AUTH
exec redis-cli -e --raw -s "$LASTWRITE_SOCKETS/redis" "$@"
