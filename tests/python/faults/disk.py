"""What a power cut would leave of a data folder, worked out from the log of calls.

A file's bytes are safe once the file is synced, and a name once its folder is. Anything else may or
may not be there. A failed sync of a file loses its unsynced bytes for good, as it can on Linux.
"""

import shutil
from enum import Enum
from pathlib import PurePath


class Survives(Enum):
    """Which of the unsynced changes reached the disk all the same."""

    NOTHING = "nothing"
    REMOVALS = "removals"
    NAMES = "names"
    BYTES = "bytes"
    EVERYTHING = "everything"  # As after `kill -9`.


class File:
    def __init__(self, data=b""):
        self.now, self.synced, self.unsynced = bytearray(data), bytearray(data), []

    def change(self, call):
        edit(self.now, call)
        self.unsynced.append(call)

    def sync(self, failed):
        for call in [] if failed else self.unsynced:
            edit(self.synced, call)
        self.unsynced = []

    def image(self, survives):
        has_all = survives in (Survives.BYTES, Survives.EVERYTHING)
        return bytes(self.now if has_all else self.synced)


def edit(data, call):
    data.extend(bytes(max(0, call.offset - len(data))))
    end = None if call.name == "truncate" else call.offset + len(call.data)
    data[call.offset : end] = call.data


class Folder:
    def __init__(self, entries=()):
        self.now, self.synced = dict(entries), dict(entries)

    def sync(self, failed):
        if not failed:
            self.synced = dict(self.now)

    def image(self, survives):
        entries = self.now if survives in (Survives.NAMES, Survives.EVERYTHING) else self.synced
        if survives is Survives.REMOVALS:
            entries = {name: entry for name, entry in entries.items() if name in self.now}
        return tuple((name, entries[name].image(survives)) for name in sorted(entries))


def load(path):
    if path.is_file():
        return File(path.read_bytes())
    return Folder([(entry.name, load(entry)) for entry in path.iterdir()])


class Disk:
    """Starts as a copy of `folder`, all of it synced."""

    def __init__(self, folder, calls=()):
        self.root = load(folder)
        for call in calls:
            self.apply(call)

    def find(self, path):
        entry = self.root
        for name in path.parts:
            entry = entry and entry.now.get(name)
        return entry

    def apply(self, call):
        if call.failed and call.name != "sync":
            return
        entry, name = self.find(call.path), call.path.name
        match call.name:
            # No entry means a spill file, which has no name.
            case "write" | "truncate" if entry:
                entry.change(call)
            case "sync" if entry:
                entry.sync(call.failed)
            case "create" | "mkdir" if not entry:
                self.find(call.path.parent).now[name] = Folder() if call.name == "mkdir" else File()
            case "remove":
                del self.find(call.path.parent).now[name]
            case "rename" | "link":
                source = PurePath(call.data.decode().lstrip("/"))
                self.find(call.path.parent).now[name] = self.find(source)
                if call.name == "rename":
                    del self.find(source.parent).now[source.name]

    def image(self, survives):
        """A folder is a tuple of names and images, and a file is its bytes."""
        return self.root.image(survives)


def flatten(image, prefix=""):
    """Each path's bytes, or None for a folder."""
    for name, entry in image:
        is_file = isinstance(entry, bytes)
        yield prefix + name, entry if is_file else None
        yield from () if is_file else flatten(entry, f"{prefix}{name}/")


def restore(image, folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    for path, data in flatten(image):
        (folder / path).mkdir() if data is None else (folder / path).write_bytes(data)
    return folder
