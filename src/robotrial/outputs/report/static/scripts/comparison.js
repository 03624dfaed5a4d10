// The page of a comparison. Its items are the episodes that only one run of a pair solves.

function readFlips() {
  const { pairs } = readData("page-data");
  const items = [];
  for (const [pairNumber, pair] of pairs.entries()) {
    for (const flip of pair.listed) {
      items.push({
        ...flip,
        id: `flip-${pairNumber + 1}-${flip.episode}`,
        pair: pairNumber + 1,
        pairName: `${pair.a} → ${pair.b}`,
        sides: [{ name: pair.a, ...flip.a }, { name: pair.b, ...flip.b }],
        hz: pair.hz,
        direction: flip.b.rate > flip.a.rate ? "gained" : "lost",
        videos: [flip.a, flip.b].filter((side) => side.isDrawn && side.video).map((side) => side.video),
      });
    }
  }

  const columns = [
    EPISODE_COLUMN,
    pairs.length > 1 && { key: "pair", title: "Pair", classes: "wraps", cell: (flip) => flip.pairName },
    { key: "direction", title: "Change", cell: directionLabel },
    { ...PROMPT_COLUMN, classes: "prompt" },
    ...videoColumns(2),
  ];
  return { items, columns: columns.filter(Boolean) };
}

function directionLabel({ direction }) {
  return html("span", { class: direction === "gained" ? "outcome success" : "outcome failure" }, direction);
}

function sideClip({ name, rate, seed, success, video, canBeDrawn }) {
  const isMixed = rate > 0 && rate < 1;
  const caption = html(
    "span",
    {},
    `${name}: `,
    outcomeLabel(success ? "success" : "failure"),
    seed !== null && `, seed ${seed}`,
    isMixed && `. It solves ${percent(rate)} of this scene's trials`,
  );
  return { name, caption, address: video, absence: canBeDrawn ? undefined : "No video" };
}

function showFlip(flip, step) {
  const [a, b] = flip.sides;
  const viewer = new Viewer({ clips: flip.sides.map(sideClip), hz: flip.hz, step });
  const haveOtherSeeds = a.seed !== null && b.seed !== null && a.seed !== b.seed;

  const parts = [
    promptLine(flip.prompt),
    haveOtherSeeds && html("p", { class: "caption" }, "The scene is the same, but the policy seeds differ."),
    viewer.element,
    runLinks(flip.sides),
    viewer.inputs,
  ];
  return { heading: [`Episode ${flip.episode}: `, directionLabel(flip), ` by ${b.name}`], parts, viewer };
}

startPage({
  prefix: "flip",
  noun: "episode",
  read: readFlips,
  tests: {
    search: searchTest((flip) => flip.prompt ?? ""),
    pair: equalityTest("pair"),
    direction: equalityTest("direction"),
  },
  interest: (flip) => flip.videos.length,
  show: showFlip,
  contentOf: (flip) => flip.sides.map(({ isDrawn, ...shown }) => shown),
});
