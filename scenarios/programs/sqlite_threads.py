"""Commits rows to SQLite in WAL mode from several threads. Usage: sqlite_threads.py setup | work THREADS ROWS | recover."""

import os
import sqlite3
import sys
import threading


def connect() -> sqlite3.Connection:
    database = sqlite3.connect("db", timeout=60, isolation_level=None)
    database.execute("pragma synchronous = full")
    # Checkpoints then fall among the other threads' commits.
    database.execute("pragma wal_autocheckpoint = 4")
    return database


def write(writer: int, rows: int) -> None:
    try:
        database = connect()
        for row in range(rows):
            name = f"{writer}-{row}"
            os.write(1, f"BEGIN {name}\n".encode())
            database.execute("insert into ids values (?, zeroblob(700))", [name])
            os.write(1, f"ACK {name}\n".encode())
        database.close()
    except sqlite3.Error as error:
        print(error, file=sys.stderr)
        os._exit(1)


def main(command: str, *counts: str) -> None:
    if command == "setup":
        connect().executescript("pragma journal_mode = wal; create table ids (id text, padding blob)").connection.close()
    elif command == "work":
        threads = [threading.Thread(target=write, args=(writer, int(counts[1]))) for writer in range(int(counts[0]))]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    else:
        database = connect()
        if (damage := database.execute("pragma integrity_check").fetchall()) != [("ok",)]:
            sys.exit(str(damage))
        print("HAVE", *(name for (name,) in database.execute("select id from ids")))


if __name__ == "__main__":
    main(*sys.argv[1:])
