#!/bin/sh
# The whole data loop, from the clone's root: sh examples/learned_policy/loop.sh FOLDER
# Its python needs robotrial[blocks] and torch. Each use of scenes has a seed of its own.
set -eu
out=$1
train="python -m examples.learned_policy.train"

generate() { # The dataset's name, the scenes' seed and their number.
    robotrial generate --problem stack2 --seed "$2" --num-episodes "$3" --image-size 128x128 --output-dir "$out/$1"
}

evaluate() { # Weights, the run's name, the scenes' seed and their number.
    robotrial run --problem stack2 --seed "$3" --num-episodes "$4" --episode-length-s 12 --output-dir "$out/$2" \
        --serve "robotrial serve examples.learned_policy.policy:LearnedPolicy --port {port} \
                 --policy-args '{\"checkpoint\": \"$out/$1\"}'"
}

generate demos 0 1000
$train "$out/demos" --output "$out/first.pt"

# Failures are gathered on other scenes than those that are compared.
evaluate first.pt search 2 1000
robotrial capture "$out/search" --output-dir "$out/failures"
robotrial recover "$out/failures" --image-size 128x128 --output-dir "$out/recoveries"

# Ordinary demonstrations keep the network from learning recoveries alone.
generate rehearsal 3 60
$train "$out/rehearsal" "$out/recoveries" --start-from "$out/first.pt" --output "$out/second.pt" \
    --steps 300 --batch-size 64 --learning-rate 1e-4

evaluate first.pt first 1 300
evaluate second.pt second 1 300
robotrial compare "$out/first" "$out/second"
