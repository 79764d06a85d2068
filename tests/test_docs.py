import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

from foldwise.cli.main import run
from foldwise.cli.parser import parse
from foldwise.findings import SEVERITIES
from foldwise.settings import Settings, read_config, validated

ROOT = Path(__file__).parent.parent
PAGES = {
    path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


def blocks(language):
    return [
        code
        for text in PAGES.values()
        for code in re.findall(rf"```{language}\n(.*?)```", text, re.S)
    ]


def test_every_finding_has_an_entry_under_its_severity():
    sections = re.split(r"^## ", PAGES["findings.md"], flags=re.M)[1:]
    listed = zip(("critical", "warning", "info"), sections, strict=True)
    assert {
        code: level for level, text in listed for code in re.findall(r"### (\S+)", text)
    } == SEVERITIES


def test_every_setting_is_in_the_manual():
    assert [name for name in Settings.model_fields if f"`{name}`" not in PAGES["settings.md"]] == []


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: code[:30])
def test_the_python_examples_run(code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert "0." in capsys.readouterr().out


def commands(page):
    return [
        shlex.split(line, True) for line in re.findall(r"^    foldwise (.*)", PAGES[page], re.M)
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_every_command_in_the_manual_is_valid(page):
    assert all(parse(words)["command"] == words[0] for words in commands(page))


@pytest.mark.parametrize("page", ["README.md", "first-model.md"])
def test_the_first_commands_run_on_the_adult_table(page, real_data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("adult.csv", "new.csv", "march.csv"):
        shutil.copy(real_data / "adult.csv", name)
    assert [run(words) for words in commands(page)] == [0] * len(commands(page))
    pattern = r"Expect ROC AUC ([\d.]+)"
    said, got = (re.search(pattern, t)[1] for t in (PAGES["README.md"], capsys.readouterr().out))
    assert float(got) == pytest.approx(float(said), abs=0.001)


def test_the_example_settings_are_valid():
    examples = [read_config(path) for path in ROOT.glob("data/*.toml")]
    examples += [{"data": "t.csv", "target": "y"} | tomllib.loads(code) for code in blocks("toml")]
    assert all(validated(Settings, example).target for example in examples)


def test_every_link_leads_somewhere():
    for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([^)#]+)", path.read_text("utf-8")):
            assert (path.parent / target).exists(), f"{path.name}: {target}"
