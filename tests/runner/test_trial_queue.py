from hypothesis import given
from hypothesis import strategies as st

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
