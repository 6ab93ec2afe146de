"""The examples in the documentation run, and its links resolve."""

import re
import shlex
import shutil
from itertools import groupby

import pytest

from support.audio import (
    CONVERSATION,
    NAMES,
    TRANSCRIPT,
    read_cached_audio,
    read_enrollment,
    read_turn,
    write_audio,
)
from support.commands import run_vqlive
from support.files import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RELATIVE_LINK_PATTERN = r"\]\(([\w./-]*)#?([\w-]*)\)"  # captures the path and the anchor


def read_code_blocks(page, language):
    """Return the page's fenced code blocks in `language`, concatenated."""
    text = (ROOT / page).read_text("utf-8")
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL))


def read_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [heading.lower().replace(" ", "-") for heading in headings]


@pytest.fixture
def example_files(tmp_path, monkeypatch):
    """Create the files that the examples use, in the working directory."""
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "linda.wav", read_enrollment("Linda"))
    write_audio(tmp_path / "clip.wav", read_turn("Linda"))
    write_audio(tmp_path / "meeting.m4a", read_cached_audio(CONVERSATION), "aac", container="ipod")
    shutil.copy(CONVERSATION.with_suffix(".txt"), tmp_path / "meeting.txt")
    shutil.copy(TRANSCRIPT, tmp_path / "meeting.json")
    for name in NAMES:
        write_audio(tmp_path / "corpus" / name / "a.wav", read_enrollment(name))
    for name in ("Cori", "John"):
        write_audio(tmp_path / "people" / f"{name}.wav", read_enrollment(name))


@pytest.mark.parametrize("page", ["README.md", "docs/commands.md", "docs/lab.md"])
def test_command_examples_run(page, example_files, mic):
    lines = read_code_blocks(page, "sh").splitlines()
    command_lines = [line for line in lines if line.startswith("vqlive ")]
    assert command_lines
    for command_line in command_lines:
        _, *arguments = shlex.split(command_line, comments=True)
        assert run_vqlive(*arguments).stdout


def test_scoring_examples_run(example_files, tmp_path):
    rttm = run_vqlive("track", "meeting.m4a", "--format", "rttm").stdout
    (tmp_path / "meeting.rttm").write_text(rttm)
    (tmp_path / "scored.uem").write_text("meeting 1 0 30\n")
    for directory, name in (("recordings", "meeting.m4a"), ("labels", "meeting.txt")):
        (tmp_path / directory).mkdir()
        shutil.copy(name, directory)
    for command_line in read_code_blocks("docs/scoring.md", "sh").splitlines():
        assert "jaccard error" in run_vqlive(*shlex.split(command_line)[1:]).stdout


def test_transcript_example_gives_named_subtitles(tmp_path):
    shutil.copytree(CONVERSATION.parent, tmp_path / "resources" / "demo")
    for command_line in read_code_blocks("docs/transcripts.md", "sh").splitlines():
        _, *arguments = shlex.split(command_line.partition(">")[0])
        output = run_vqlive(*arguments, cwd=tmp_path).stdout
    assert output.startswith(read_code_blocks("docs/transcripts.md", "srt"))
    names = [name for name, _ in groupby(re.findall(r"^(.+): ", output, re.MULTILINE))]
    assert names == ["Linda", "John", "Cori", "Guest 1", "John", "Linda", "Cori"]


def test_python_examples_run(example_files, mic):
    namespace = {}
    exec(read_code_blocks("docs/python.md", "python"), namespace)
    assert namespace["result"].speaker == "Linda"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for relative_path, anchor in re.findall(RELATIVE_LINK_PATTERN, page.read_text("utf-8")):
        target = page.parent / relative_path if relative_path else page
        assert target.exists()
        if anchor:
            assert anchor in read_anchors(target)
