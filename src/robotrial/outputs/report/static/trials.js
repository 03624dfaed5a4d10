// The table of trials: filtering, sorting and choosing one.

const CELLS = {
  episode: (trial) => html("td", { class: "number" }, `${trial.episode}`),
  seed: (trial) => html("td", { class: "number" }, `${trial.seed}`),
  outcome: (trial) => html("td", { class: tone(trial.outcome) }, trial.outcome),
  progress: (trial) => html("td", { class: "number" }, trial.progress?.toFixed(2)),
  seconds: (trial) => html("td", { class: "number" }, trial.seconds && `${trial.seconds.toFixed(1)} s`),
  prompt: (trial) => html("td", { class: "prompt", title: trial.prompt }, trial.prompt),
  video: (trial) => html("td", { class: "quiet" }, trial.video && "yes"),
};

function readTrials(texts) {
  return readData("trial-data").map((row) => {
    const [episode, seed, outcome, prompt, groups, progress, seconds, steps, video, error, hash, expert, lanes, events, variations] = row;
    const named = { outcome: texts[outcome], prompt: texts[prompt], groups: texts[groups] };
    return { episode, seed, progress, seconds, steps, video, error, hash, expert, lanes, events, variations, ...named };
  });
}

function filtered(trials) {
  const [outcome, seed, filmed] = [byId("outcome").value, byId("seed").value, byId("filmed").checked];
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const has = (trial, word) =>
    word === `${trial.episode}` || `${trial.prompt} ${trial.groups} ${trial.error ?? ""}`.toLowerCase().includes(word);
  return trials.filter(
    (trial) =>
      (!outcome || outcome === trial.outcome || outcome === tone(trial.outcome)) &&
      (!seed || seed === `${trial.seed}`) &&
      (!filmed || trial.video) &&
      words.every((word) => has(trial, word)),
  );
}

// Trials without a value come last in both directions.
function sorted(trials, head) {
  const [key, sign] = [head.dataset.key, head.getAttribute("aria-sort") === "ascending" ? 1 : -1];
  return trials.sort(({ [key]: a }, { [key]: b }) => (a === null) - (b === null) || sign * ((a > b) - (a < b)));
}

function startTable(run) {
  const trials = readTrials(run.texts);
  const heads = [...document.querySelectorAll("#trials th[data-key]")];
  const linked = () => trials.find((trial) => location.hash === `#trial-${trial.episode}-${trial.seed}`);
  let chosen;

  const row = (trial) => {
    const click = () => {
      choose(trial);
      history.replaceState(null, "", `#trial-${trial.episode}-${trial.seed}`);
      for (const other of byId("rows").children) other.setAttribute("aria-current", other === element);
    };
    const attributes = { tabindex: 0, "aria-current": trial === chosen, click, keydown: ({ key }) => key === "Enter" && click() };
    const element = html("tr", attributes, ...heads.map((head) => CELLS[head.dataset.key](trial)));
    return element;
  };
  const show = pager(byId("pager"), 15, (page) => byId("rows").replaceChildren(...page.map(row)));
  const choose = (trial) => showDetail((chosen = trial), run);
  const refresh = (wanted) => {
    const listed = sorted(filtered(trials), heads.find((head) => head.hasAttribute("aria-sort")));
    if (wanted) choose(wanted);
    else if (listed.length && !listed.includes(chosen)) choose(listed[0]);
    show(listed, Math.max(0, listed.indexOf(wanted)));
  };
  const followLink = () => {
    if (!linked()) return;
    refresh(linked());
    byId("trials").scrollIntoView();
  };

  byId("filters").addEventListener("input", () => refresh());
  for (const head of heads) {
    head.addEventListener("click", () => {
      const order = head.getAttribute("aria-sort") === "ascending" ? "descending" : "ascending";
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", order);
      refresh();
    });
  }
  for (const link of document.querySelectorAll("[data-outcome]")) {
    link.addEventListener("click", () => {
      byId("outcome").value = link.dataset.outcome;
      refresh();
    });
  }
  addEventListener("hashchange", followLink);
  const filmed = trials.filter((trial) => trial.video);
  refresh(filmed.find((trial) => trial.outcome !== "success") ?? filmed[0]);
  followLink();
}

if (byId("trials")) startTable(readData("run-data"));
