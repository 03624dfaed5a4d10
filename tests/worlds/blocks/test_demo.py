import json
import subprocess
import sys

import av


def test_the_demo_ends_in_a_table_and_a_video(tmp_path):
    command = [sys.executable, "-m", "robotrial", "demo", "--num-episodes", "2", "--video-height", "36"]
    shown = subprocess.run([*command, "--output-dir", "out"], capture_output=True, text=True, check=True).stdout
    assert "95% interval" in shown
    records = json.loads((tmp_path / "out/eval_episodes.json").read_text())
    assert [record["stages"]["lifted"] for record in records] == [True, True]
    with av.open(tmp_path / "out" / records[0]["video_path"]) as video:
        assert sum(1 for _ in video.decode(video=0)) == records[0]["episode_len"] + 1
