"""What the viewer refuses, and how its command starts and ends."""

import re
import shlex
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest
from support.commands import ROBOTRIAL, UNPRIVILEGED, call, started
from support.viewing import frames_of, get

import robotrial
from robotrial.helpers import extras

VIDEO = "videos/episode_000001_seed_5.mp4"


def url_printed_by(process):
    return re.fullmatch(r"Viewing at (\S+)\n", process.stdout.readline())[1]


def test_no_address_leads_out_of_the_folder(run):
    secret = Path("secret.json").resolve()
    secret.write_text("the secret")
    other_run = run.with_name("other")
    other_run.mkdir()
    (other_run / "run.sqlite").write_bytes((run / "run.sqlite").read_bytes())
    (run / "link.json").symlink_to(secret)
    (run / "up").symlink_to(run.parent)
    (run / "store.json").symlink_to(run / "run.sqlite")
    (run / ".hidden").write_text("the secret")
    (run / "inside.json").symlink_to(run / "summary.json")

    addresses = [
        "../secret.json",
        "%2e%2e/secret.json",
        "%2E%2E%2Fsecret.json",
        "%252e%252e/secret.json",
        "..%5csecret.json",
        "videos/../../secret.json",
        quote(str(secret)),
        quote(str(secret), safe=""),
        "summary.json%00",
        "link.json",
        "up/secret.json",
        "up/other/report.html",
        "up/other/status.json",
        f"up/other/{VIDEO}",
        "up/other/steps/episode_000001_seed_5/0.json",
        "../other/report.html",
        ".runs/0/report.html",
        ".hidden",
        "run.sqlite",
        "store.json",
        "x" * 5000,
    ]
    with robotrial.view(run, port=0) as viewer:
        assert get(viewer.url, "inside.json").body == (run / "summary.json").read_bytes()
        statuses = {address: get(viewer.url, address).status for address in addresses}
    assert statuses == dict.fromkeys(addresses, 404)
    assert not (other_run / "videos").exists()


def test_a_linked_videos_folder_is_neither_read_nor_written(run):
    outside = Path("videos").resolve()
    outside.mkdir()
    Path(VIDEO).write_text("the secret")
    (run / "videos").symlink_to(outside)
    with robotrial.view(run, port=0) as viewer:
        assert len(frames_of(get(viewer.url, VIDEO).body)) > 1
    assert [path.read_text() for path in outside.iterdir()] == ["the secret"]


def test_a_file_of_the_folder_never_runs_as_a_page(run):
    (run / "page.html").write_text("<script></script>")
    (run / "picture.svg").write_text("<svg><script></script></svg>")
    with robotrial.view(run, port=0) as viewer:
        assert get(viewer.url, "page.html").headers.get_content_type() == "text/plain"
        assert get(viewer.url, "picture.svg").headers.get_content_type() == "application/octet-stream"


def test_only_its_own_names_and_pages_may_ask(run):
    with robotrial.view(run, port=0, allow_hosts=["gpu1.example.com"]) as viewer:
        address = urlsplit(viewer.url)
        assert address.hostname == "127.0.0.1"
        hosts = [f"localhost:{address.port}", "gpu1.example.com:443", "other.example.com", "localhost.example.com", ""]
        assert [get(viewer.url, "report.html", Host=host).status for host in hosts] == [200, 200, 400, 400, 400]

        assert get(viewer.url, VIDEO, Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="video").status == 403
        assert get(viewer.url, "report.html", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document").status == 200


def test_bad_input_gets_one_line(run, monkeypatch):
    def refusal(arguments):
        ended = call(f"view {arguments}")
        assert (ended.status, ended.err.count("\n")) == (2, 1), ended
        return ended.err

    folder = shlex.quote(str(run))
    Path("damaged").mkdir()
    Path("damaged/run.sqlite").write_text("no store")
    assert "Name the folder" in refusal("")
    assert "holds no run, sweep, diagnosis or stress test" in refusal("nowhere")
    assert "holds no run" in refusal(f"{folder}/summary.json")
    assert "The store is damaged" in refusal("damaged --port 0")
    assert "nowhere is no run" in refusal(f"{folder} nowhere")
    assert "are for a comparison" in refusal(f"{folder} --force")
    assert "from 0 to 65535" in refusal(f"{folder} --port 70000")
    assert "without a port" in refusal(f"{folder} --allow-hosts '*'")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is taken. Choose another --port" in refusal(f"{folder} --port {taken.getsockname()[1]}")

    monkeypatch.setitem(extras.MODULES, "view", ("no_such_framework",))
    assert "needs the 'view' extra" in refusal(folder)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_no_worker_outlives_the_command(run, number, status, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with started(f"view {shlex.quote(str(run))} --port 0") as command:
        url = url_printed_by(command.process)
        assert get(url, VIDEO).status == 200
        assert get(url, "steps/episode_000001_seed_5/0.json").status == 200
        assert len(command.family()) >= 3

        command.signal(number)
        assert command.end() == (status, "", "")
    if status == 0:
        assert not list(tmp_path.glob("robotrial_view_*"))


def test_a_folder_that_cannot_be_written_still_gets_its_videos(run, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    run.chmod(0o555)
    arguments = [*shlex.split(f"{UNPRIVILEGED} {ROBOTRIAL} view --port 0"), str(run)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = url_printed_by(process)
            first, second = get(url, VIDEO), get(url, VIDEO)
        finally:
            process.terminate()
            run.chmod(0o755)
        _, errors = process.communicate()

    assert (first.status, first.body) == (200, second.body)
    assert errors == f"Cannot write {run / VIDEO} (Permission denied). It is kept until the viewer ends.\n"
