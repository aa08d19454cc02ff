import re

from conftest import DESIGNS, REPOSITORY


def test_the_examples_of_the_manual_run(monkeypatch):
    monkeypatch.chdir(DESIGNS / "eltwise_mul")
    page = (REPOSITORY / "docs" / "python.md").read_text()
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert (names["view"] == 2.25).all()


def test_the_example_of_the_readme_runs(monkeypatch, capsys):
    monkeypatch.chdir(REPOSITORY)
    monkeypatch.setenv("NPU_BUILD_BACKEND", "sim")
    readme = (REPOSITORY / "README.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    exec(example, {})
    assert capsys.readouterr().out.startswith("[2.25 2.25 2.25 ...")
