import robotrial


def test_the_page_shows_each_arm_of_a_blamed_trial(tmp_path, visit):
    options = {"problem": "stack2", "num_episodes": 3, "episode_length_s": 0.2, "video_height": 18, "num_workers": 1}
    result = robotrial.diagnose(policy="oracle", output_dir=tmp_path / "a #1", **options)
    assert [path.name for path in result.folder.iterdir() if path.is_dir()] == ["as_is"]
    page = visit(result.folder / "report.html")
    assert page.inner_text("#verdict") == "Of 3 failures, 3 fall on the scene, where the full oracle fails too."
    page.select_option("#blame", "scene")
    assert page.locator("#rows td.strong").all_inner_texts() == ["scene"] * 3
    page.wait_for_function("() => [...document.querySelectorAll('video')].filter(video => video.duration).length === 4")
    page.locator("#rows tr").last.click()
    assert "--videos failures" in page.inner_text("#case pre")
