#!/bin/sh
# The whole data loop with its control, from the clone's root: sh examples/learned_policy/loop.sh FOLDER [REPEAT]
# Its python needs robotrial[blocks] and torch. Run it again to go on after a stop.
#
# The protocol:
#   - The baseline has 64 demonstrations, from which the network learns to solve about half of the scenes.
#   - "after" adds the oracle's recoveries from the failures in 40 other scenes, at their ends and at their moments.
#   - "control" adds as many frames of ordinary demonstrations, in scenes of their own.
#   - All three are trained from scratch, for as many steps and under the same seed. The last weights count.
#   - They are compared on 500 further scenes, by the paired test with Holm's correction, at 5%.
#   - REPEAT, from 0 to 9, changes the seed of the training, and all scenes but the baseline's.
set -eu
out=$1
repeat=${2:-0}
: "${DEMOS:=64}" "${STEPS:=2500}" "${SEARCH_SCENES:=40}" "${TEST_SCENES:=500}" "${BATCH:=64}"

generate() { # The dataset's name, the scenes' seed and their number.
    robotrial generate --problem stack2 --seed "$2" --num-episodes "$3" --image-size 128x128 --output-dir "$out/$1"
}

merge() { # The new dataset's name, and then the arguments of robotrial merge.
    name=$1
    shift
    [ -e "$out/$name" ] || robotrial merge "$@" --output-dir "$out/$name"
}

train() { # The weights' name and the dataset's.
    [ -e "$out/$1.pt" ] ||
        python -m examples.learned_policy.train "$out/$2" --output "$out/$1.pt" --steps "$STEPS" --seed "$repeat"
}

evaluate() { # The run's name, the weights' name, the scenes' seed and their number.
    if [ -e "$out/$1/run.sqlite" ]; then
        robotrial resume "$out/$1"
        return
    fi
    robotrial run --problem stack2 --seed "$3" --num-episodes "$4" --episode-length-s 12 --output-dir "$out/$1" \
        --videos none --no-save-lerobot \
        --serve "robotrial serve examples.learned_policy.policy:LearnedPolicy --port {port} --pad-batches $BATCH \
                 --policy-args '{\"checkpoint\": \"$out/$2.pt\"}'"
}

generate baseline 90 "$DEMOS"
train before baseline

# Find the failures, and the moments at which they were lost.
evaluate search before "1$repeat" "$SEARCH_SCENES"
robotrial diagnose "$out/search"

# A failure that was lost from the start has no moment, so the second set can be empty.
for at in last lost; do
    [ -e "$out/failures/$at" ] || robotrial capture "$out/search" --at $at --output-dir "$out/failures/$at" || continue
    robotrial recover "$out/failures/$at" --image-size 128x128 --output-dir "$out/recoveries/$at"
done
merge with_recoveries "$out/baseline" "$out"/recoveries/*

# The control gets whole demonstrations until it has as many frames.
frames=$(python -c "import json, sys; print(json.load(sys.stdin)['total_frames'])" < "$out/with_recoveries/meta/info.json")
generate ordinary "2$repeat" $((2 * SEARCH_SCENES))
merge with_ordinary "$out/baseline" "$out/ordinary" --max-frames "$frames"

train after with_recoveries
train control with_ordinary

for policy in before after control; do
    evaluate $policy $policy "3$repeat" "$TEST_SCENES"
done
robotrial compare "$out/before" "$out/after" "$out/control"
robotrial table "$out/before" "$out/after" "$out/control"
