"""Channels' URLs are stored only encrypted, whatever happens to the key."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from jobfabric.admin import ApiError, embedded
from jobfabric.scheduler import Keyring
from jobfabric.scheduler.upkeep.backups import write_copy
from jobfabric.scheduler.upkeep.blocking_database import BlockingDatabase
from jobfabric.scheduler.upkeep.restoring import restore
from tests.release.showing import DATABASES
from tests.support import postgres
from tests.support.receiver import Receiver

PASSWORD = "hunter2-of-the-channel"
KEY, OTHER_KEY = "the first long random text", "another long random text"
ADD = "INSERT INTO channels VALUES ('default/{0}', 'default', '{0}', '{1}', 0, 0, NULL)"


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        receiver.url = f"json://user:{PASSWORD}@{receiver.address}/ops"
        yield receiver


def serving(home, **settings):
    return embedded(home=home, listen="127.0.0.1:0", drain=0, **settings)


def with_password(folder):
    return [path.name for path in folder.iterdir() if path.is_file() and PASSWORD.encode() in path.read_bytes()]


def key_problems(client):
    return [problem for problem in client.status()["problems"] if "JOBFABRIC_KEY" in problem]


def test_the_urls_of_a_released_file_are_sealed_and_no_copy_stays(tmp_path, receiver):
    with closing(sqlite3.connect(shutil.copy(DATABASES / "0.1.0.db", tmp_path / "jobfabric.db"))) as file, file:
        file.execute("PRAGMA secure_delete = OFF")
        for name in ("kept", *(f"gone{n}" for n in range(100))):
            file.execute(ADD.format(name, receiver.url + "?x=" + "x" * 5000))
        file.execute("DELETE FROM channels WHERE name LIKE 'gone%'")
    with serving(tmp_path) as client:
        client.set_channel("new", receiver.url)
        for name in ("kept", "new"):
            client.test_channel(name)
        assert len(receiver.requests) == 2 and with_password(tmp_path) == []
        assert {each["url"] for each in client.channels() if each["name"] in ("kept", "new")} == {"json://***"}
        assert PASSWORD not in repr(client.audit())
    assert (tmp_path / "key").stat().st_mode & 0o777 == 0o600


def test_a_restore_with_another_key_keeps_the_urls_for_the_right_one(tmp_path, receiver):
    first, second = tmp_path / "first", tmp_path / "second"
    with serving(first) as client:
        client.set_channel("ops", receiver.url)
        client.set_default_channel("ops")
    with BlockingDatabase(f"sqlite:///{first}/jobfabric.db") as database:
        backup = write_copy(database, tmp_path / "backup.db")
    assert with_password(tmp_path) == []
    restore(f"sqlite:///{second}/jobfabric.db", backup, second)

    with serving(second) as client:
        (problem,) = key_problems(client)
        assert "ops" in problem and not client.status()["healthy"]
        with pytest.raises(ApiError, match="does not open"):
            client.test_channel("ops")
    with serving(second, key=(first / "key").read_text()) as client:
        assert not key_problems(client)
        client.test_channel("ops")
    assert receiver.requests


def test_on_postgresql_the_key_is_given_and_can_be_changed(tmp_path, database_url, receiver):
    postgres.execute(database_url, (DATABASES / "0.1.0.sql").read_text(), script=True)
    postgres.execute(database_url, ADD.format("kept", receiver.url))
    with serving(tmp_path, database_url=database_url) as client:
        client.test_channel("kept")
        with pytest.raises(ApiError, match="JOBFABRIC_KEY"):
            client.set_channel("new", receiver.url)
        assert not key_problems(client) and "in the clear" in client.status()["warnings"][-1]
    assert not (tmp_path / "key").exists()

    with serving(tmp_path, database_url=database_url, key=KEY) as client:
        assert "in the clear" not in repr(client.status())
    with BlockingDatabase(database_url) as database:
        write_copy(database, tmp_path / "backup.db")
    assert with_password(tmp_path) == []
    with serving(tmp_path, database_url=database_url) as client:
        assert key_problems(client)
    with serving(tmp_path, database_url=database_url, key=OTHER_KEY, old_key=KEY):
        pass
    with serving(tmp_path, database_url=database_url, key=OTHER_KEY) as client:
        client.test_channel("kept")
    assert len(receiver.bodies("/ops")) == 2


def test_a_short_key_is_refused(tmp_path):
    with pytest.raises(ValueError, match="16 or more"), serving(tmp_path, key="secret"):
        pass


def test_what_is_sealed_opens_only_whole_and_in_its_place():
    sealed = Keyring(KEY).seal("text", "here")
    assert Keyring(OTHER_KEY, KEY).open(sealed, "here") == "text" and sealed != Keyring(KEY).seal("text", "here")
    assert Keyring(KEY).open(sealed, "there") is Keyring(OTHER_KEY).open(sealed, "here") is None
    assert {Keyring(KEY).open(sealed[:n], "here") for n in range(len(sealed))} == {None}
