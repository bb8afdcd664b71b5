#!/bin/sh
set -eu

# A power cut can leave this lock file empty or garbled, and PostgreSQL then refuses to start until it is removed.
rm -f data/postmaster.pid
exec postgres -D data -k "$LASTWRITE_SOCKETS" -p "$LASTWRITE_PORT"
