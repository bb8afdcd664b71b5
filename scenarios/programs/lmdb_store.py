"""Commits records to LMDB. Usage: lmdb_store.py FIRST LAST [writemap] [nosync]."""

import sys

import lmdb  # type: ignore[import-not-found, unused-ignore]


def commit(first: int, last: int, writemap: bool, sync: bool) -> None:
    with lmdb.open(".", map_size=1 << 20, writemap=writemap, sync=sync, metasync=sync) as environment:
        for number in range(first, last + 1):
            print("BEGIN", number, flush=True)
            with environment.begin(write=True) as transaction:
                transaction.put(f"id{number}".encode(), b"x" * 700)
            print("ACK", number, flush=True)


if __name__ == "__main__":
    commit(int(sys.argv[1]), int(sys.argv[2]), "writemap" in sys.argv, "nosync" not in sys.argv)
