import os

from casr_studio.core.cache import mark_used, trim


def test_trimming_spares_the_recently_used_and_the_file_just_made(tmp_path):
    for age, name in enumerate("abcde"):
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (1000 + age, 1000 + age))
    mark_used(tmp_path / "b")
    trim(tmp_path, 30, keep=tmp_path / "a")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a", "b", "e"]
