#!/bin/sh
# psql on this run's server, whatever the user's own settings say.
set -eu

unset PGHOSTADDR PGSERVICE PGOPTIONS
exec psql -X -qAt -v ON_ERROR_STOP=1 -h "$LASTWRITE_SOCKETS" -p "$LASTWRITE_PORT" -U game -d postgres "$@"
