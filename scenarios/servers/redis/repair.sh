#!/bin/sh
# Cuts a torn record off the end of the append-only file, as Redis's log tells its operator to.
set -eu

manifest=data/appendonlydir/appendonly.aof.manifest
[ ! -e $manifest ] || echo y | redis-check-aof --fix $manifest
