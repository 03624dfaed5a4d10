import json
import shlex

import pytest
from support.commands import call
from support.environments import python_of

import robotrial
from robotrial import InputError
from robotrial.helpers import extras
from robotrial.policies.two_level.molmo import command_text
from robotrial.policies.vlm import VisionLanguageModel

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.mark.slow
def test_a_real_model_commands_the_low_level_oracle(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # Threads that wait for each other crawl beside other tests.
    arguments = {"model": MODEL, "max_new_tokens": 16, "processor_args": {"do_image_splitting": False}}
    arguments["front_view_only"] = True  # Each picture takes a CPU many seconds.
    serve = [str(python_of("torch")), "-m", "robotrial", "serve", "robotrial.policies.vlm:VisionLanguageModel"]
    result = robotrial.run(
        problem="stack2",
        num_episodes=1,
        serve=shlex.join([*serve, "--policy-args", json.dumps(arguments)]) + " --port {port}",
        ll_oracle=True,
        ll_oracle_hl_call_scale=0.4,
        videos="none",
        output_dir=tmp_path,
    )
    [record] = result.records()
    assert record["status"] == "scored"
    assert result.header.policy_metadata["checkpoint"] == MODEL
    assert len(result.header.policy_metadata["revision"]) == 40
    assert record["hl_answers"]
    for answer in record["hl_answers"]:
        assert "Goal:" not in answer["answer"]
        assert command_text(answer["answer"]).startswith(answer["skill"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"style": "molmo2"}, "Did you mean 'molmo'"),
        ({"prompt_mode": "stack"}, "stack_extract"),
        ({"template": "What next?"}, "has no {goal}"),
        ({"trust_remote_code": "false"}, "without quotes"),
        ({"batch_size": 0}, "from 1 up"),
    ],
)
def test_bad_arguments_are_refused_before_the_model_loads(arguments, message):
    with pytest.raises(InputError, match=message):
        VisionLanguageModel(MODEL, **arguments)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(extras.MODULES, "vlm", ("not_installed",))
    ended = call("""serve robotrial.policies.vlm:VisionLanguageModel --policy-args '{"model": "any"}'""")
    assert ended.status == 2
    assert "[vlm]" in ended.err
