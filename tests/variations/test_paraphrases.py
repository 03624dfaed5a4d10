"""Files of paraphrases as users save them, and which paraphrase a prompt gets."""

import pickle
from pathlib import Path

import pytest

from robotrial import Change, InputError, InvalidSceneError
from robotrial.variations.paraphrases import read_paraphrases
from robotrial.variations.prompt import Prompt

AXIS = Prompt()
SAME = {
    "a.txt": "open the door => pull it\nopen the door => get in\nsit -> rest\n",
    "b.TXT": "\ufeff# Mine\r\n\r\n Open  the Door. |pull it| get in \r\nsit\trest\t\r\n",
    "c.csv": "open the door,pull it,get in\n,,\nsit,rest,\n",
    "d.csv": '\ufeffID;Paraphrase;Prompt\r\n1;"pull it";open the door\r\n2;get in;open the door\r\n\r\n3;rest;sit',
    "e.tsv": "instruction\tparaphrase\tparaphrase\nsit\trest\nopen_the_door\tpull it\tget in\n",
    "f.json": '{"sit": "rest", "open the door": ["pull it", "get in", "pull it"]}',
    "g.json": '{"suite": [{"task": "sit", "paraphrases": ["rest"]}], "more": {"open the door": ["pull it", "get in"]}}',
    "h.jsonl": '{"original": "sit", "rewritten": "rest"}\n\n["open the door", "pull it", "get in"]\n',
    "i.toml": '[paraphrases]\nsit = "rest"\n"open the door" = ["pull it", "get in"]\n',
}


def read(text, name="words.txt"):
    Path(name).write_bytes(text.encode())
    return AXIS.read_level(name)


def said(level, prompt, episode="episode"):
    return AXIS.vary_prompt(prompt, Change(AXIS, level, episode))


@pytest.mark.parametrize("name", SAME)
def test_every_format_gives_the_same_level(name):
    level = pickle.loads(pickle.dumps(read(SAME[name], name)))
    assert level.choices("open the door") == [["pull it", "get in"]]
    assert AXIS.level_in_protocol(level) == AXIS.level_in_protocol(read(SAME["a.txt"]))
    assert AXIS.level_in_protocol(level) != AXIS.level_in_protocol(read(SAME["a.txt"].replace("rest", "lie")))


def test_each_episode_draws_its_paraphrase():
    level = read(SAME["a.txt"])
    assert {said(level, "open the door", str(episode)) for episode in range(20)} == {"pull it", "get in"}


def test_one_line_with_placeholders_covers_each_clause_of_a_tower():
    level = read(
        "put the {Top} block on the {base} block => under {top} goes {base}.\nput the A block on the B block | AB"
    )
    prompt = "put the B block on the A block, then put the light blue block on the B block"
    assert said(level, prompt) == "under B goes A, then under light blue goes B."
    assert said(level, "put the A block on the B block") == "AB"
    with pytest.raises(InvalidSceneError):
        said(level, f"{prompt}, then have the A block upright")


def test_a_prompt_is_no_paraphrase_of_itself():
    with pytest.raises(InvalidSceneError):
        said(read("sit => sit"), "sit")


@pytest.mark.parametrize(
    ("name", "text"), [("a.txt", "go, now\n"), ("a.json", '["go, now"]'), ("a.csv", 'Paraphrases\n"go, now"')]
)
def test_a_line_without_a_prompt_fits_any_and_a_note_says_so(name, text):
    change = Change(AXIS, read(text, name), "episode")
    assert AXIS.vary_prompt("walk", change) == "go, now"
    assert "names no prompt" in change.notes[0]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.txt", "\n# Nothing\n", "has no paraphrases"),
        ("a.csv", "", "has no paraphrases"),
        ("a.txt", "sit => rest\nstand up", "'stand up' lacks a prompt"),
        ("a.txt", "lift {a} => raise {b}", "placeholder {b}"),
        ("a.txt", "{a}{b} => {a}", "two that touch"),
        ("a.json", '{"sit": [1]}', "1 is no text"),
        ("a.json", '{"sit": ', "is no file of paraphrases"),
        ("a.json", "[[1]]", "is no file of paraphrases"),
        ("a.csv", "prompt,score\nsit,1", "needs both"),
        ("a.yaml", "sit: rest", "save it as JSON"),
    ],
)
def test_a_file_that_cannot_be_understood_is_refused(name, text, words):
    with pytest.raises(InputError, match=words):
        read(text, name)


@pytest.mark.parametrize(
    "saved",
    [
        "Paraphrases of the stove,,\n,,\nid,prompt,paraphrase\n7,light the café stove,turn it on\n",
        "sep=;\nid;prompt;paraphrase\n7;light the café stove;turn it on\n",
        "prompt,paraphrase\nlight the cafe\N{COMBINING ACUTE ACCENT} stove,turn\N{NO-BREAK SPACE}it on\n",
    ],
)
def test_a_table_as_a_spreadsheet_saves_it_has_the_same_paraphrases(saved):
    Path("clean.csv").write_text("prompt,paraphrase\nlight the café stove,turn it on\n")
    Path("saved.csv").write_text(saved)
    assert read_paraphrases(Path("saved.csv")) == read_paraphrases(Path("clean.csv"))
