"""Names stay text in each format, and the LaTeX compiles with a real TeX."""

import csv
import io
import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support.environments import python_of

import robotrial
from robotrial.outputs.table import as_text
from robotrial.outputs.table.latex import PREAMBLE
from robotrial.outputs.table.latex_text import escape

NAMES = [
    "a_b & 50% #1 $x^2$",
    r"\input{/none} {~}",
    "[1] *new* <b>|</b>",
    "=1+1",
    "two\nlines \x1b[31m",
    'a--b "c" `d`',
    "π₀.₅ Müller 中",
]
PRINTED_BY_LATEX = ["& 50% #1 $x", r"\input{/none} {", "[1] *new* <b>|</b>", "=1+1", "two lines [U+001B][31m", "a--b"]


def write_counts(policies, tasks, name="counts.csv"):
    """Write a count for each policy and task. The numbers of trials differ, so each cell states its own."""
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["policy", "task", "successes", "trials"])
        for row, policy in enumerate(policies):
            writer.writerows([policy, task, (row + place) % 3, 2 + row] for place, task in enumerate(tasks))
    return name


def named_table(names):
    return robotrial.table([f"{number}/10" for number in range(len(names))], names=names)


def compiled(latex, options=""):
    """The text of each page, after a pdflatex run in which nothing overflows or is lost."""
    python_of("latex")
    Path("table.tex").write_text(latex, encoding="ascii")
    paper = rf"\documentclass[{options}]{{article}}{PREAMBLE}\begin{{document}}\input{{table}}\end{{document}}"
    Path("paper.tex").write_text(paper)
    ended = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper.tex"], capture_output=True, check=False)
    log = Path("paper.log").read_text(encoding="latin-1")
    assert ended.returncode == 0, log
    assert not re.search("Overfull|Float too large|Missing character", log), log
    text = subprocess.run(["pdftotext", "-layout", "paper.pdf", "-"], capture_output=True, text=True, check=True)
    return text.stdout


def markdown_cells(text):
    """The inline tokens of each cell of the first column."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    return [tokens[place + 2].children for place, token in enumerate(tokens) if token.type == "tr_open"]


@given(st.text("ab_*[]<>|&#;`\\~$!()\n\x1b=é ", min_size=1).filter(lambda name: name.strip("\n\x1b ")))
def test_a_name_is_plain_text_in_markdown(name):
    _, cell = markdown_cells(as_text(named_table([name]), "markdown"))
    assert {token.type for token in cell} == {"text"}
    assert "".join(token.content for token in cell).split() == name.replace("\x1b", " ").split()


def test_the_caption_has_no_markup_from_names():
    html = MarkdownIt("commonmark").enable("table").render(as_text(named_table(NAMES[:4]), "markdown"))
    _, caption_and_notes = html.split("</table>")
    assert set(re.findall("<([a-z]+)", caption_and_notes)) == {"p", "ul", "li"}
    assert "[1] *new* &lt;b&gt;|&lt;/b&gt;" in caption_and_notes


def test_csv_is_one_table_without_formulas():
    lines = list(csv.DictReader(io.StringIO(as_text(named_table(NAMES), "csv"), newline="")))
    assert [line["policy"] for line in lines] == [name.replace("=1", "'=1") for name in NAMES]
    assert [float(line["success_rate"]) for line in lines] == [number / 10 for number in range(len(NAMES))]
    assert all(line["protocol"].endswith("is unknown.") and None not in line for line in lines)


@pytest.mark.xdist_group("latex")
def test_latex_prints_the_names():
    tasks = [name.replace("\x1b", "") for name in NAMES[:4]]
    text = compiled(as_text(robotrial.table(write_counts(NAMES, tasks)), "latex"), "twocolumn")
    for name in [*PRINTED_BY_LATEX, "ller [U+4E2D]", "π"]:
        assert name in text


@pytest.mark.xdist_group("latex")
def test_every_character_compiles():
    characters = [chr(number) for number in [*range(0x400), *range(0x1E00, 0x2200), 0xD800, 0xFB01, 0x1F916]]
    lines = [escape(f"x{character}") for character in characters]
    assert "[U+1F916]" in compiled("\\raggedright " + "\n".join(lines))


@pytest.mark.xdist_group("latex")
def test_fifty_tasks_become_rows_and_fill_several_pages():
    tasks = [f"task{number} puts the black bowl between the plate and the ramekin on the plate" for number in range(50)]
    path = write_counts(["one", "two"], tasks)
    table = robotrial.table(path, real=path)
    assert as_text(table, "markdown").startswith("| Task ")

    text = compiled(as_text(table, "latex"))
    assert all(text.count(f"task{number} ") == 3 for number in range(50))  # Simulated, real, and their agreement.
    assert "These figures take each rate as exact" in text


@pytest.mark.xdist_group("latex")
def test_many_policies_and_tasks_are_cut_into_blocks():
    path = write_counts([f"policy{number}" for number in range(8)], [f"task{number}" for number in range(8)])
    text = compiled(as_text(robotrial.table(path), "latex"))
    assert all(text.count(f"task{number}") == 2 for number in range(8))
    assert len(re.findall(r"\[[0-9.]+, [0-9.]+\]", text)) == 8 * 9
