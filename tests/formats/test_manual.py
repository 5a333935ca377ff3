import re
from pathlib import Path

from casr_studio.formats.labels import WRITERS
from casr_studio.formats.options import ReadOptions

PAGE = (Path(__file__).parents[2] / "docs" / "formats.md").read_text("utf-8")


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(example, {})
    assert (tmp_path / "salad.txt").read_text().count("\n") == 100


def test_every_format_and_question_is_documented():
    assert [key for key in WRITERS if f"`{key}`" not in PAGE] == []
    options = [f"--{option.replace('_', '-')} " for option in vars(ReadOptions())]
    assert [option for option in options if option not in PAGE] == ["--mapping "]
