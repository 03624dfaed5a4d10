"""The oracle: a planner over the goal and the true state, and skills that move the robot through physics.

`high_level` gives one command at a time. `survey` compares the state with the goal, from which
`layout` has chosen one arrangement and `needs` has worked out each block's part in it. `plan` derives the next step.
`destinations` says where a block is put down, with the help of `spots` and `tall_towers`.

`low_level` carries a command out. `grasps` chooses where the hand goes, `routes` finds a way there that
`clearance` shows to be free, `trajectory` turns that into joint targets, and `arm` plays them.
Where a tower bars the direct ways, `detours` goes round it.
For a push, `strokes` finds the block's way over the table, and `pushing` follows it.

Lengths are in metres and angles in radians, unless a name says otherwise. A block is known by its index in the episode.
"""
