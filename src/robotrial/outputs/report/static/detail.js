// One trial: its videos, its goal progress and the command that runs it again.

const TONES = new Map([["success", "success"], ["error", "error"], ["left out", "left-out"]]);
const tone = (outcome) => TONES.get(outcome) ?? "failure";

function showDetail(trial, run) {
  const video = trial.video && player(trial.video);
  const advice = trial.error
    ? html("p", { class: "missing" }, trial.error)
    : html("div", { class: "missing" }, "No video was drawn. To draw them all:", html("pre", {}, `${run.resume} --videos all`));
  const [address, start, end] = trial.expert ?? [];
  const videos = html(
    "div",
    { class: "videos" },
    figure("Policy", video || advice),
    trial.expert && figure("Expert", spanPlayer(run.texts[address], start, end)),
  );
  const title = `Episode ${trial.episode}, seed ${trial.seed}: `;
  const parts = [
    html("h3", {}, title, html("span", { class: tone(trial.outcome) }, trial.outcome)),
    html("p", { id: "prompt" }, trial.prompt),
    trial.groups && html("p", { class: "caption" }, trial.groups),
    trial.variations && html("p", { class: "caption", id: "variations" }, `Varied: ${trial.variations}`),
    videos,
    playTogether(videos),
    trial.lanes.length && progressPlot(trial, run.texts, video),
    ...rerunParts(trial, run),
  ];
  byId("detail").replaceChildren(...parts.filter(Boolean));
}

function rerunParts(trial, run) {
  const command = html("pre", { id: "rerun" }, `${run.rerun} --episode-indices ${trial.episode} --policy-seed ${trial.seed}`);
  const copy = () => {
    getSelection().selectAllChildren(command);
    navigator.clipboard?.writeText(command.textContent).catch(() => {}); // It stays selected.
  };
  return [
    html("h4", {}, "Run this trial again", html("button", { click: copy }, "Copy")),
    command,
    run.server && html("p", { class: "caption" }, `First serve the same policy at ${run.server}.`),
    trial.hash && html("p", { class: "caption" }, "Its trajectory hash begins ", html("code", { id: "hash" }, trial.hash)),
  ];
}
