"""`reload=True` follows the path, and keeps serving through whatever is put there."""

import gc
import os
import threading
import time
from pathlib import Path

import pytest
from versions import NUMBERS, version, version_of

import fastgeo
from fastgeo import _slot


@pytest.fixture
def path(tmp_path):
    version(1, extra="x").save(tmp_path / "live.fgeo")
    return tmp_path / "live.fgeo"


@pytest.fixture
def eager(monkeypatch):
    """Makes the next lookup check the file, and returns the function that waits for that."""
    monkeypatch.setattr(_slot, "CHECK_SECONDS", 0.001)
    return lambda: time.sleep(0.025)  # the coarse clock ticks every 10 ms at the slowest


def test_a_new_file_is_in_use_a_second_later_with_no_thread(path):
    threads = threading.active_count()
    index, fixed = fastgeo.Index.open(path, reload=True), fastgeo.Index.open(path)
    view, earlier = index.select("label"), index.lookup_many(NUMBERS)
    version(2, extra="x", more="y").save(path)
    time.sleep(1)
    assert view.lookup(0) == {"label": "v2:0"} and index.fields[-1] == "more"
    assert [version_of(matches) for matches in (index.lookup_many(NUMBERS), earlier, fixed.lookup_many(NUMBERS))] == [
        2,
        1,
        1,
    ]
    assert threading.active_count() == threads


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_moved_symlink_and_a_changed_folder(path, tmp_path, eager, monkeypatch, in_memory):
    monkeypatch.chdir(tmp_path)
    os.symlink(path, "current")
    index = fastgeo.Index.open("current", reload=True, in_memory=in_memory)
    version(2, extra="x").save("next.fgeo")
    os.symlink("next.fgeo", "moving")
    os.replace("moving", "current")
    monkeypatch.chdir("/")
    eager()
    assert index.lookup(0)["version"] == 2


def put_damaged(path):
    path.with_suffix(".part").write_bytes(path.read_bytes()[:-100])
    path.with_suffix(".part").replace(path)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (put_damaged, "should have"),
        (Path.unlink, "No such file"),
        (lambda path: version(2).save(path), "lacks the field 'extra'"),
    ],
)
def test_a_bad_file_leaves_the_old_one_serving_and_is_logged_once(path, eager, caplog, spoil, reason):
    index = fastgeo.Index.open(path, reload=True)
    spoil(path)
    for _ in range(3):
        eager()
        assert index.lookup(0)["version"] == 1
    assert len(caplog.records) == 1 and reason in caplog.text
    version(3, extra="x").save(path)
    eager()
    assert index.lookup(0)["version"] == 3


def test_a_field_that_no_view_uses_may_go(path, eager):
    view = fastgeo.Index.open(path, reload=True).select("version", "network")
    version(2).save(path)
    eager()
    assert view.lookup(0)["version"] == 2


@pytest.mark.skipif(not os.path.exists("/proc/self/maps"), reason="needs Linux's list of maps")
def test_old_maps_and_their_files_are_released(path, eager):
    def held():
        return Path("/proc/self/maps").read_text().count(str(path)), len(os.listdir("/proc/self/fd"))

    gc.collect()
    gc.disable()  # they must go at once, not at the next collection
    try:
        unopened = held()
        index = fastgeo.Index.open(path, reload=True)
        idle_view, opened = index.select("label", "network"), held()
        idle_view.lookup_many(NUMBERS).to_arrow()
        for number in (2, 3, 4):
            version(number, extra="x").save(path)
            eager()
            assert index.lookup(0)["version"] == number
        assert held() == opened
        index.close()
        assert held() == unopened
    finally:
        gc.enable()
