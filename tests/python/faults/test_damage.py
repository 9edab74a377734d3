"""A table whose files were harmed is named in the error, and takes no other with it."""

import shutil

import pytest

from faults import seeded
from faults.audit import table_folders, table_names
from faults.process import FAILURE, Victim
from faults.scenarios import FIRST, LARGE, SMALL
from harness import TARGETS

TABLES = [target for target in TARGETS if target.kind != "file"]


def overwrite(path):
    path.write_bytes(seeded("damage").randbytes(path.stat().st_size))


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def empty(path):
    path.write_bytes(b"")


def delete(path):
    path.unlink()


def delete_folder(path):
    shutil.rmtree(path.parent)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A stopped daemon's folder, and the data file of each table that is to be harmed."""
    with Victim(tmp_path_factory.mktemp("damage") / "data") as daemon:
        for target in TABLES:
            # Too large for the journal to keep, or a lost file would simply be written again.
            daemon.put(LARGE, **target.replace(f"shop/harmed_{target}"))
            daemon.put(FIRST, **target.replace(f"shop/spared_{target}"))
        files = {target: daemon.describe(f"shop/harmed_{target}")["files"][0] for target in TABLES}
        daemon.stop()
    return daemon.data_dir, files


HARMS = [overwrite, cut_short, empty, delete]


@pytest.mark.parametrize("target", TABLES, ids=str)
@pytest.mark.parametrize(
    ("part", "harm"),
    [*((part, harm) for part in ["journal", "data"] for harm in HARMS), ("data", delete_folder)],
)
def test_a_damaged_table_is_named_and_the_others_work(stored, tmp_path, target, part, harm):
    original, files = stored
    data_dir, name = shutil.copytree(original, tmp_path / "data"), f"shop/harmed_{target}"
    file = "journal.sqlite" if part == "journal" else files[target].rsplit("/", 1)[1]
    harm(table_folders(data_dir)[name] / file)

    with Victim(data_dir) as daemon, daemon.subscribe() as events:
        with pytest.raises(FAILURE, match=name) as caught:
            daemon.get(table=name)
        assert "not found error" not in str(caught.value), "it must not pass for a dropped table"

        for other in TABLES:
            spared = f"shop/spared_{other}"
            assert spared in table_names(daemon)
            assert daemon.get(table=spared) == FIRST
            assert daemon.put(SMALL, **other.replace(spared))["version"] == 2
            assert next(event for event in events if event["table"] == spared)["version"] == 2
            counted = daemon.get(sql=f"SELECT count(*) AS n FROM spared_{other}", collection="shop")
            assert counted["n"].to_pylist() == [SMALL.num_rows]
        daemon.stop()


@pytest.mark.parametrize("harm", [overwrite, delete_folder])
def test_a_backup_names_a_damaged_table_and_has_the_others(stored, tmp_path, harm):
    data_dir, name = shutil.copytree(stored[0], tmp_path / "data"), "shop/harmed_sqlite"
    harm(table_folders(data_dir)[name] / "journal.sqlite")
    with Victim(data_dir) as daemon:
        assert daemon.act("backup", to=str(tmp_path / "backup"))["damaged"] == [name]
    with Victim(tmp_path / "backup") as restored:
        assert restored.get(table="shop/spared_sqlite") == FIRST
        with pytest.raises(FAILURE, match=name):
            restored.get(table=name)
