#!/bin/sh
# The whole data loop, from the clone's root: sh examples/learned_policy/loop.sh FOLDER
# Its python needs robotrial[blocks] and torch. Each use of scenes has a seed of its own.
set -eu
out=$1 steps=${STEPS:-2500}
train="python -m examples.learned_policy.train"

evaluate() { # Weights, the run's name, the scenes' seed and their number.
    robotrial run --problem stack2 --seed "$3" --num-episodes "$4" --episode-length-s 12 --output-dir "$out/$2" \
        --serve "robotrial serve examples.learned_policy.policy:LearnedPolicy --port {port} \
                 --policy-args '{\"checkpoint\": \"$out/$1\"}'"
}

robotrial generate --problem stack2 --num-episodes "${DEMONSTRATIONS:-1000}" --image-size 128x128 --output-dir "$out/demos"
$train "$out/demos" --steps "$steps" --output "$out/first.pt"
evaluate first.pt first 1 500

# Failures are gathered on other scenes than those that are compared.
evaluate first.pt search 2 1000
robotrial capture "$out/search" --output-dir "$out/failures"
robotrial recover "$out/failures" --image-size 128x128 --output-dir "$out/recoveries" || test -d "$out/recoveries/data"
$train "$out/demos" "$out/recoveries" --steps "$steps" --output "$out/second.pt"
evaluate second.pt second 1 500
robotrial compare "$out/first" "$out/second"
