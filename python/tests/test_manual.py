import re

from conftest import DESIGNS, REPOSITORY


def test_the_examples_of_the_manual_run(monkeypatch):
    monkeypatch.chdir(DESIGNS / "eltwise_mul")
    page = (REPOSITORY / "docs" / "python.md").read_text()
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert (names["view"] == 2.25).all()
