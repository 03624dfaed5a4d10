import heapq
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import robotrial
from robotrial.runner.queue import TRIES, TrialQueue


@given(st.integers(1, 80), st.sets(st.integers(0, 79), max_size=6), st.integers(1, 3), st.integers(1, 50), st.randoms())
def test_every_trial_ends_once_and_only_those_to_blame_are_given_up(count, bad, workers, slots, random):
    queue = TrialQueue(range(count))
    running = [[] for _ in range(workers)]
    finished = []
    given_up = []
    while queue or any(running):
        trials = random.choice([trials for trials in running if trials or queue])
        trials += queue.take(trials, slots)
        assert 0 < len(trials) <= slots
        if bad.intersection(trials):
            given_up += queue.lose(list(trials))
            trials.clear()
        else:
            finished.append(trials.pop(random.randrange(len(trials))))
    assert sorted(finished + given_up) == list(range(count))
    assert set(given_up) == bad.intersection(range(count))


def test_a_trial_alone_gets_its_tries():
    queue = TrialQueue([7])
    assert [queue.lose(queue.take([], 4)) for _ in range(TRIES)] == [[], [], [7]]


def test_one_loss_does_not_narrow_the_batch():
    queue = TrialQueue(range(100))
    first = queue.take([], 50)
    queue.lose(first)
    assert sorted(queue.take([], 50)) == sorted(first)


def test_a_long_run_is_shuffled_but_keeps_neighbours_together():
    order = list(TrialQueue(range(85_003)).peek(100_000))
    assert sorted(order) == list(range(85_003))
    assert len({trial // 1000 for trial in order[:100]}) <= 4
    assert len({trial // 8500 for trial in order[:8500]}) >= 10


@given(st.integers(0, 60), st.integers(1, 5), st.integers(1, 8), st.randoms(use_true_random=False))
def test_a_worker_plays_one_task_at_a_time_and_every_trial_once(count, num_tasks, slots, random):
    queue = TrialQueue(range(count), task_of=lambda trial_id: trial_id % num_tasks)
    running = []
    ended = []
    while queue or running:
        running += queue.take(running, slots)
        assert len({trial_id % num_tasks for trial_id in running}) == 1
        ended.append(running.pop(random.randrange(len(running))))
    assert sorted(ended) == list(range(count))


def test_idle_workers_keep_the_tasks_level():
    queue = TrialQueue(range(40), task_of=lambda trial_id: trial_id % 4)
    first_tasks = [queue.take([], 1)[0] % 4 for _ in range(8)]
    assert sorted(first_tasks) == [0, 0, 1, 1, 2, 2, 3, 3]


@given(st.integers(0, 90), st.integers(1, 3), st.integers(1, 6), st.integers(1, 9), st.booleans(), st.randoms())
def test_a_worker_holds_at_most_two_scenes_whatever_is_lost(count, num_tasks, num_scenes, slots, is_ordered, random):
    def scene_of(trial_id):
        return trial_id // num_tasks % num_scenes

    order = {"shuffle": False, "max_lead": 5} if is_ordered else {"num_workers": 4}
    queue = TrialQueue(range(count), task_of=lambda trial_id: trial_id % num_tasks, scene_of=scene_of, **order)
    running = [[], [], []]
    ended = []
    while queue or any(running):
        worker = random.choice([worker for worker, trials in enumerate(running) if trials or queue])
        trials = running[worker]
        trials += queue.take(trials, slots, worker)
        assert len({trial_id % num_tasks for trial_id in trials}) == 1
        assert len(set(map(scene_of, trials))) <= 2
        if 7 in trials:
            ended += queue.lose(list(trials))
            trials.clear()
        else:
            ended.append(trials.pop(random.randrange(len(trials))))
    assert sorted(ended) == list(range(count))


def play_in_waves(queue, num_workers, slots):
    """Let workers play waves that all last equally long. Return the trials of each, and when the last wave ended."""
    played = [[] for _ in range(num_workers)]
    free = [(0, worker) for worker in range(num_workers)]
    while queue:
        now, worker = heapq.heappop(free)
        wave = queue.take([], slots, worker)
        played[worker] += wave
        heapq.heappush(free, (now + 1, worker))
    return played, max(free)[0]


def queue_of_a_suite(num_workers):
    return TrialQueue(range(500), scene_of=lambda trial_id: trial_id % 10, num_workers=num_workers)


@pytest.mark.parametrize("slots", [1, 8, 16, 32])
def test_workers_build_few_scenes_and_leave_no_trial_for_a_further_wave(slots):
    played, end = play_in_waves(queue_of_a_suite(16), 16, slots)
    assert sum(len({trial_id % 10 for trial_id in trials}) for trials in played) < 30
    assert end == math.ceil(32 / slots)


def test_a_worker_finishes_one_scene_before_the_next_and_then_helps_those_that_are_missing():
    (trials,), _ = play_in_waves(queue_of_a_suite(2), 1, 1)
    scenes = [trial_id % 10 for trial_id in trials]
    assert sorted(trials) == list(range(500))
    assert scenes == sorted(scenes, key=scenes.index)


def test_a_stopping_rule_never_waits_for_a_scene_that_was_left_behind():
    queue = TrialQueue(range(200), shuffle=False, scene_of=lambda trial_id: trial_id % 10, max_lead=30)
    started = set()
    while queue:
        started.update(queue.take([], 4))
        first_waiting = min(set(range(201)) - started)
        assert max(started) < first_waiting + 30


def test_a_run_keeps_its_worker_on_the_scenes_that_the_source_names():
    robotrial.run(task="support.toy:Staged", policy="zero", num_episodes=12, num_workers=1, num_envs=1, videos="none")
    scenes = Path("scenes").read_text()
    assert sorted(scenes) == list("000011112222")
    assert list(scenes) == sorted(scenes, key=scenes.index)


def queue_of_runs(num_runs, size, **options):
    def run_of(number):
        return number // size

    return TrialQueue(range(num_runs * size), run_of=run_of, id_of=lambda number: number % size, **options)


def test_trials_of_several_runs_wait_while_their_id_is_busy():
    queue = queue_of_runs(3, size=4)
    first_run = queue.take([], 10, busy_ids=[])
    assert sorted(first_run) == [0, 1, 2, 3]
    assert queue.take([], 10, worker=1, busy_ids=[0, 1, 3]) == [6]
    assert len(queue.take([], 10)) == 7


def test_a_worker_keeps_its_scenes_across_runs_and_queues():
    for num_runs in (1, 3, 7):
        queue = queue_of_runs(num_runs, size=20, scene_of=lambda number: number % 4, num_workers=4)
        for worker in range(4):
            assert {number % 4 for number in queue.take([], 5 * num_runs, worker)} == {worker}
