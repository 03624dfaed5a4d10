// The page of a run.

const NO_VIDEOS = [];
const MAX_OTHER_SEEDS = 12;

// The page's data, the lines that describe each trial in full, and the page's selection.
let run;
let detailLines;
let runSelection;

const causeLabel = (outcome) => outcomeLabel(outcome, run.looks[outcome]);

// The rows and the details are those of trials.py. A trial's details are only parsed when it opens.
function readTrials() {
  run = readData("page-data");
  detailLines = null;
  const { texts } = run;

  const items = readData("trial-rows").map((row, place) => {
    const [episode, seed, outcome, prompt, searchText, cells, progress, seconds, video] = row;
    return {
      id: `trial-${episode}-${seed}`,
      place,
      episode,
      seed,
      outcome: texts[outcome],
      prompt: texts[prompt],
      searchText: texts[searchText],
      cells: texts[cells],
      progress,
      seconds,
      videos: video ? [video] : NO_VIDEOS,
    };
  });
  return { items, columns: trialColumns() };
}

function detailsOf(trial) {
  detailLines ??= byId("trial-details").textContent.trim().split("\n");
  const [steps, hz, hash, lanes, events, rest] = JSON.parse(detailLines[trial.place]);
  const { texts } = run;
  return {
    steps,
    hz,
    hash,
    lanes: lanes.map(([name, ...turns]) => ({ name: texts[name], isGoal: !run.otherConditions.includes(texts[name]), turns })),
    events: events.map(([name, step]) => ({ name: texts[name], step })),
    ...rest,
    groups: texts[rest.groups],
    error: texts[rest.error],
    expert: rest.expert && { ...rest.expert, address: texts[rest.expert.address] },
  };
}

function trialColumns() {
  const progress = { key: "progress", title: "Progress", classes: "number optional", cell: (trial) => trial.progress?.toFixed(2) };
  const seconds = ({ seconds }) => seconds !== null && `${seconds.toFixed(1)} s`;
  return [
    EPISODE_COLUMN,
    SEED_COLUMN,
    { key: "outcome", title: "Outcome", classes: "wraps", cell: (trial) => causeLabel(trial.outcome) },
    run.hasProgress && progress,
    { key: "seconds", title: "Time", classes: "number", cell: seconds },
    PROMPT_COLUMN,
    ...videoColumns(),
  ].filter(Boolean);
}

// A video comes first, then a failure, and then the commonest cause.
function trialInterest(trial) {
  const tone = toneOf(trial.outcome);
  const ofOutcome = { unscored: 0, success: 1, failure: 2 }[tone];
  const ofCause = tone === "failure" ? run.causeShares[trial.outcome] ?? 0 : 0;
  const ofVideo = trial.videos.length ? 4 : 0;
  return ofVideo + ofOutcome + ofCause;
}

function showTrial(trial, step) {
  const details = detailsOf(trial);
  const policyClip = {
    name: "Policy",
    caption: details.expert ? "Policy" : "",
    address: trial.videos[0] ?? details.video,
    absence: details.error ?? (trial.outcome === "left out" ? "It was left out, and not played." : undefined),
  };
  const expertClip = details.expert && { name: "Expert", ...details.expert };
  const clips = [policyClip, expertClip].filter(Boolean);
  const viewer = new Viewer({ clips, hz: details.hz, steps: details.steps, step, ...courseTracks(details) });

  const parts = [
    promptLine(trial.prompt),
    details.groups && html("p", { class: "caption" }, details.groups),
    details.variations && html("p", { class: "caption", id: "variations" }, `Varied: ${details.variations}`),
    viewer.element,
    diagnosisLink(trial),
    otherSeeds(trial),
    viewer.inputs,
    rerunPart(trial, details.hash),
  ];
  return { heading: [trialTitle(trial), causeLabel(trial.outcome)], parts, viewer };
}

function diagnosisLink(trial) {
  if (!run.diagnosis || toneOf(trial.outcome) !== "failure") return null;
  const link = html("a", { href: `${run.diagnosis}#${trial.id}` }, "See this failure in the diagnosis");
  return html("p", { class: "related" }, link);
}

function otherSeeds(trial) {
  const others = runSelection.items.filter((other) => other.episode === trial.episode && other !== trial);
  if (!others.length) return null;

  const links = others.slice(0, MAX_OTHER_SEEDS).map((other) => {
    return html("a", { class: "chip", href: `#${other.id}` }, `seed ${other.seed}: `, causeLabel(other.outcome));
  });
  const all = others.length > MAX_OTHER_SEEDS && html("a", { href: `#${trial.id}?episode=${trial.episode}` }, "List them all");
  return html("p", { class: "related", id: "other-seeds" }, "The same scene under", ...links, all);
}

function rerunPart(trial, hash) {
  const command = `${run.rerun} --episode-indices ${trial.episode} --policy-seed ${trial.seed}`;
  return html(
    "details",
    { id: "again" },
    html("summary", {}, "Run this trial again"),
    commandBox(command, { id: "rerun" }),
    run.server && html("p", { class: "caption" }, `First serve the same policy at ${run.server}.`),
    hash && html("p", { class: "caption" }, "Its trajectory hash begins ", html("code", { id: "hash" }, hash)),
  );
}

startPage({
  prefix: "trial",
  noun: "trial",
  read: readTrials,
  tests: {
    search: searchTest((trial) => trial.searchText),
    outcome: (value) => (trial) => value === trial.outcome || value === toneOf(trial.outcome),
    seed: equalityTest("seed"),
    episode: equalityTest("episode"),
    video: () => (trial) => trial.videos.length > 0,
    cell: (value) => (trial) => ` ${trial.cells} `.includes(` ${value} `),
  },
  interest: trialInterest,
  show: showTrial,
  // A video that the server has drawn meanwhile is the one that is shown already.
  contentOf: (trial) => [trial.outcome, detailsOf(trial)],
  connect(explorer) {
    runSelection = explorer.selection;
    connectMap(explorer);
  },
});
