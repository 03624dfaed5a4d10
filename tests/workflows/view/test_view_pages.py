"""The page of each kind of folder, also while its command goes on, and the videos that it names."""

import html
import re
import shutil
from pathlib import Path

import pytest
from release.pinned import releases
from support.commands import hashes, started, wait_for
from support.planted_moments import ICE, LENGTH, WALKER
from support.planted_toy import BRITTLE, PLANTED_TOY
from support.toy import SEEKER, TOY
from support.viewing import follow, frames_of, get

import robotrial
from robotrial.results.branches import load_branch
from robotrial.results.store import open_store
from robotrial.results.videos import branch_path

SMALL = {"num_workers": 1, "videos": "none", "save_lerobot": False}
FIRST_VIDEO = "videos/episode_000000_seed_0.mp4"


def page_at(url, address="report.html"):
    answer = follow(url, address)
    assert answer.status == 200, answer.text
    return html.unescape(answer.text)


def links_in(page, ending):
    """The distinct addresses of other folders' files that end so, in the order in which a page names them."""
    return list(dict.fromkeys(re.findall(rf'"([^" ]+/{ending})', page)))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_run_is_followed_while_it_goes_on_and_ends_as_it_would_alone():
    options = f"--task {TOY} --policy {SEEKER} --num-episodes 8 --num-workers 1 --num-envs 1 --videos none"
    Path("hold").touch()
    with started(f"run {options} --output-dir live") as command:
        command.wait_for(lambda: list(Path().glob("held_*")))
        with robotrial.view("live", port=0) as viewer:
            assert get(viewer.url).headers["Location"] == "report.html"
            wait_for(lambda: "4/4" in page_at(viewer.url), 30)
            wait_for(lambda: get(viewer.url, "status.json").json()["version"] in page_at(viewer.url), 30)
            during = get(viewer.url, "status.json").json()
            assert during["is_running"]
            assert get(viewer.url, FIRST_VIDEO).status == 200
            assert get(viewer.url, "videos/episode_000007_seed_0.mp4").status == 404

            Path("hold").unlink()
            while command.process.poll() is None:
                page_at(viewer.url)
            assert command.end().status == 0
            after = get(viewer.url, "status.json").json()
            assert not after["is_running"]
            assert after["version"] != during["version"]
            assert "8/8" in page_at(viewer.url)
            robotrial.resume("live")  # It takes the lock.

    robotrial.run(task=TOY, policy=SEEKER, num_episodes=8, output_dir="alone", **SMALL)
    assert hashes("live") == hashes("alone")


def test_a_run_that_has_not_begun_is_waited_for():
    Path("a").mkdir()
    with open_store(Path("a"), write=True, create=True), robotrial.view("a", port=0) as viewer:
        answer = get(viewer.url, "report.html")
    assert (answer.status, answer.text) == (503, "The run a is starting.")


def test_runs_are_compared_by_name_in_a_sweep_and_against_a_baseline():
    options = {"task": TOY, "num_episodes": 6, "episode_length_s": 1, **SMALL}
    swept = robotrial.sweep(["zero", SEEKER], output_dir="first place", **options)
    names = [run.folder.name for run in swept.runs.values()]
    still, seeker = (Path("sweep", name) for name in names)
    shutil.move("first place", "sweep")
    robotrial.run(policy=SEEKER, baseline=still, output_dir="later", **options)

    for folders in (["sweep"], [still, seeker], ["later"]):
        with robotrial.view(*folders, port=0) as viewer:
            url = viewer.baseline_url or viewer.url + "report.html"
            assert (viewer.baseline_url is not None) == (folders == ["later"])
            page = page_at(url, "")
            assert "100.0% against 0.0% on 6 scenes" in page
            link = links_in(page, FIRST_VIDEO)[0]
            assert len(frames_of(follow(url, link).body)) == 11
            assert "0/6" in page_at(url, link.replace(FIRST_VIDEO, "report.html"))

            is_outside = folders == ["later"]
            assert follow(url, link.replace(FIRST_VIDEO, "summary.json")).status == (404 if is_outside else 200)

    robotrial.run(policy=SEEKER, output_dir="longer", **options | {"episode_length_s": 2})
    with pytest.raises(robotrial.InputError, match="--force"):
        robotrial.view(still, "longer", port=0)
    with robotrial.view(still, "longer", port=0, force=True) as viewer:
        assert "episode_length_s" in page_at(viewer.url)


def test_a_diagnosis_has_the_videos_and_steps_of_its_branches():
    robotrial.run(task=ICE, policy=WALKER, policy_args={"chunk": 4}, num_episodes=3, output_dir="a", **SMALL)
    diagnosis = robotrial.diagnose("a", output_dir="b")
    case = next(case for case in diagnosis.trials if case.moment and case.moment.branch_id is not None)
    video = branch_path(case.moment.branch_id)
    branch = load_branch(Path("b"), case.moment.branch_id)

    with robotrial.view("b", port=0) as viewer:
        assert diagnosis.moments.sentence in page_at(viewer.url)
        assert len(frames_of(get(viewer.url, video).body)) == LENGTH + 1
        assert Path("b", video).is_file()
        assert "has kept no branch 999999" in get(viewer.url, branch_path(999_999)).text

        shown = get(viewer.url, f"steps/{Path(video).stem}/{LENGTH - 6}.json").json()
        assert shown["asked_at"] == LENGTH - 8
        assert shown["actions"] == branch.actions[-8:-4].tolist()
        assert shown["values"]["observation"] == pytest.approx([LENGTH - 8, branch.actions[-9, 0], 0])


def test_a_stress_test_links_to_its_runs_until_it_has_a_page():
    options = f"--task {PLANTED_TOY} --num-episodes 12 --episode-length-s 2 --num-workers 1 --num-envs 1"
    Path("hold").touch()
    with started(f"stress {options} --policy {BRITTLE} --axes wind --videos none --output-dir s") as command:
        command.wait_for(lambda: list(Path().glob("held_*")))
        with robotrial.view("s", port=0) as viewer:
            waiting = get(viewer.url, "report.html", Accept="text/html")
            assert waiting.status == 503
            assert "The stress test is going on" in waiting.text
            page_at(viewer.url, links_in(waiting.text, "report.html")[0])

            Path("hold").unlink()
            assert command.end().status == 0
            wait_for(lambda: not get(viewer.url, "status.json").json()["is_running"])
            page = page_at(viewer.url)
            assert "fragile on wind" in page
            videos = links_in(page, r"videos/\w+\.mp4")
            assert len(videos) >= 2
            for link in videos[:2]:
                assert follow(viewer.url, link).status == 200


@pytest.mark.parametrize("release", releases(), ids=lambda release: release.commit)
def test_the_folders_of_earlier_releases_open_and_stay_as_they_are(release, tmp_path):
    release.unpack(tmp_path)
    for folder in ("finished", "two_level", "interrupted", "gym_killed", "gym_undecided", "diagnosis"):
        before = contents(folder)
        with robotrial.view(folder, port=0) as viewer:
            page_at(viewer.url)
        changed = {path.name for path, content in contents(folder).items() if before.get(path) != content}
        assert changed <= {"run.sqlite-shm"}

    Path("finished", FIRST_VIDEO).unlink()
    with robotrial.view("finished", "motionless", port=0) as viewer:
        assert len(frames_of(get(viewer.url, f"1/{FIRST_VIDEO}").body)) == 101
    with robotrial.view("own_world", port=0) as viewer:
        shown = get(viewer.url, "steps/episode_000000_seed_0/2.json").json()
    assert shown["values"]
    assert "has not recorded when its policy was asked" in shown["notes"][0]
