// The page of a stress test. Its items are scenes that succeed plain and fail at a level of an axis.

function readExamples() {
  const { examples } = readData("page-data");
  const items = examples.map((example) => ({
    ...example,
    videos: example.sides.filter((side) => side.isDrawn && side.video).map((side) => side.video),
  }));

  const hasTwoPolicies = new Set(items.map((example) => example.policy)).size > 1;
  const columns = [
    { key: "axis", title: "Axis", classes: "wraps", cell: (example) => example.axis },
    hasTwoPolicies && { key: "policy", title: "Policy", classes: "wraps", cell: (example) => example.policy },
    { key: "level", title: "Fails at", classes: "wraps", cell: (example) => example.level },
    { ...EPISODE_COLUMN, classes: "number optional" },
    ...videoColumns(2),
  ];
  return { items, columns: columns.filter(Boolean) };
}

function showExample(example, step) {
  const clips = example.sides.map(({ name, outcome, video }) => ({
    name,
    caption: html("span", {}, `${name}: `, outcomeLabel(outcome)),
    address: video,
  }));
  const viewer = new Viewer({ clips, hz: example.hz, step });

  const trial = `${example.policy}, episode ${example.episode}, seed ${example.seed}.`;
  const parts = [html("p", { id: "prompt" }, trial), viewer.element, runLinks(example.sides), viewer.inputs];
  return { heading: [`${example.axis}: `, outcomeLabel("failure"), ` at ${example.level}`], parts, viewer };
}

startPage({
  prefix: "example",
  noun: "example",
  read: readExamples,
  tests: { search: searchTest((example) => `${example.axis} ${example.policy}`) },
  interest: (example) => example.videos.length,
  show: showExample,
  contentOf: ({ sides }) => sides.map(({ isDrawn, ...shown }) => shown),
});
