// The page of a diagnosis. Its items are the trials of cases.py. The first of a trial's `arms` is the trial itself.

// The page's data.
let diagnosis;

const attemptLabel = ({ outcome }) => outcomeLabel(outcome, toneOf(outcome) === "failure" && diagnosis.looks[outcome]);
const lostSteps = ({ moment }) => moment?.lostBetween?.join("–");

function readCases() {
  diagnosis = readData("page-data");
  const items = diagnosis.cases.map((entry) => {
    const videos = [...entry.arms, entry.moment?.branch].map((side) => side?.video).filter(Boolean);
    return {
      ...entry,
      id: `trial-${entry.episode}-${entry.seed}`,
      outcome: entry.arms[0].outcome,
      lostAt: entry.moment?.lostBetween?.[0] ?? null,
      videos: [...new Set(videos)],
    };
  });

  const blame = { key: "blame", title: "Blame", cell: (item) => item.blame !== "none" && html("b", {}, item.blame) };
  const lostAt = { key: "lostAt", title: "Lost at step", classes: "number", cell: lostSteps };
  const columns = [
    EPISODE_COLUMN,
    SEED_COLUMN,
    { key: "outcome", title: "Outcome", classes: "wraps", cell: (item) => attemptLabel(item.arms[0]) },
    diagnosis.hasLevels && blame,
    items.some(lostSteps) && lostAt,
    { key: "when", title: "Decided", classes: "prompt optional", cell: ({ when }) => html("span", { title: when ?? "" }, when) },
    ...videoColumns().map((column) => ({ ...column, classes: `${column.classes} optional` })),
  ];
  return { items, columns: columns.filter(Boolean) };
}

// Videos come first, and then a moment with a branch, in the commonest phase.
function caseInterest(item) {
  const isFailure = toneOf(item.outcome) === "failure";
  if (!isFailure) return 0;
  const ofVideos = 4 * Math.min(item.videos.length, 2);
  const ofBranch = item.moment?.branch ? 2 : 0;
  const ofPhase = item.when === diagnosis.commonestPhase ? 1 : 0;
  return 1 + ofVideos + ofBranch + ofPhase;
}

// The arguments of a `Clip` for the trial in one arm.
function armClip(item, place) {
  const attempt = item.arms[place];
  const name = diagnosis.hasLevels ? diagnosis.arms[place].name : "The trial";
  const isScored = toneOf(attempt.outcome) !== "unscored";
  return {
    name,
    caption: html("span", {}, `${name}: `, attemptLabel(attempt)),
    address: attempt.video,
    absence: isScored ? undefined : attempt.error ?? "It has not been played.",
    succeeds: attempt.outcome === "success",
  };
}

// What can be shown beside a trial: its successful branch, and the same trial in the other arms.
function companionsOf(item) {
  const companions = item.arms.slice(1).map((_, place) => armClip(item, place + 1));
  if (!item.moment?.branch) return companions;

  const name = `Branch from step ${item.lostAt}`;
  const caption = html("span", {}, `${name}: `, outcomeLabel("success"));
  return [{ name, caption, address: item.moment.branch.video, succeeds: true }, ...companions];
}

function firstCompanion(companions) {
  const watchable = companions.filter((companion) => companion.address);
  const candidates = watchable.length ? watchable : companions;
  return candidates.find((companion) => companion.succeeds) ?? candidates[0];
}

function companionButtons(companions, shown, viewer) {
  const buttons = companions.map((companion) => {
    const show = () => {
      viewer.setClip(1, companion);
      for (const other of buttons) other.setAttribute("aria-pressed", other === button);
    };
    const attributes = { class: "chip", "aria-pressed": companion === shown, click: show };
    const button = html("button", attributes, companion.caption.cloneNode(true));
    return button;
  });
  return html("p", { class: "related", id: "companions" }, "Beside it:", ...buttons);
}

function caseHeading(item) {
  const hasBlame = diagnosis.hasLevels && item.blame !== "none";
  const steps = lostSteps(item);
  return [
    trialTitle(item),
    attemptLabel(item.arms[0]),
    hasBlame && `. Blame: ${item.blame}`,
    !hasBlame && steps && `, lost in steps ${steps}`,
    !hasBlame && item.moment?.kind === "hard_scene" && ", a hard scene",
  ];
}

function showCase(item, step) {
  const { moment } = item;
  const companions = companionsOf(item);
  const companion = firstCompanion(companions);
  const viewer = new Viewer({
    clips: [armClip(item, 0), companion].filter(Boolean),
    hz: moment?.hz ?? diagnosis.hz,
    steps: moment?.steps,
    step,
    ...(moment && momentTracks(moment)),
  });

  const sentences = moment ? momentSentences(moment, item.when, diagnosis.kinds) : [];
  if (diagnosis.hasLevels && item.blame !== "none") sentences.unshift(`${diagnosis.blames[item.blame]}.`);
  const runs = diagnosis.arms.map(({ name, page }) => ({ name, link: page && `${page}#${item.id}` }));

  const parts = [
    promptLine(item.prompt),
    sentences.length && html("p", { id: "finding" }, sentences.join(" ")),
    companions.length > 1 && companionButtons(companions, companion, viewer),
    viewer.element,
    runLinks(runs),
    viewer.inputs,
  ];
  return { heading: caseHeading(item), parts, viewer };
}

startPage({
  prefix: "trial",
  noun: "trial",
  read: readCases,
  tests: {
    search: searchTest((item) => item.prompt),
    blame: equalityTest("blame"),
    when: equalityTest("when"),
  },
  interest: caseInterest,
  show: showCase,
  // A failure opens where it could last be won. From there, its branch goes another way.
  firstStep: (item) => item.lostAt ?? 0,
});
