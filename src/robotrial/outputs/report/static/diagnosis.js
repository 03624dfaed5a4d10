// The blame for each trial, with its four arms side by side.

const { arms: titles, cases, meanings, draw } = readData("case-data");
const tone = ({ success }) => (success === null ? "error" : success ? "success" : "failure");

function armFigure(attempt, place) {
  const caption = html("span", {}, `${titles[place]}: `, html("b", { class: tone(attempt) }, attempt.outcome));
  return figure(caption, attempt.video ? player(attempt.video) : html("p", { class: "missing" }, attempt.error ?? "No video"));
}

function showCase(item, row) {
  for (const other of byId("rows").children) other.setAttribute("aria-current", other === row);
  const figures = item.arms.map(armFigure);
  const videos = html("div", {}, ...[0, 2].map((first) => html("div", { class: "videos" }, ...figures.slice(first, first + 2))));
  const lacking = item.arms.some((attempt) => attempt.success !== null && !attempt.video);
  const command = `${draw} ${item.blame in { none: 1, error: 1 } ? "all" : "failures"}`;
  const advice = lacking && html("div", { class: "caption" }, "To draw the missing videos:", html("pre", {}, command));
  const title = html("h3", {}, `Episode ${item.episode_index}, seed ${item.policy_seed}. ${meanings[item.blame]}.`);
  const parts = [title, html("p", {}, item.prompt), videos, playTogether(videos), advice];
  byId("case").replaceChildren(html("article", { class: "flip" }, ...parts));
}

function caseRow(item) {
  const cell = (text, kind = "") => html("td", { class: kind }, String(text));
  const row = html(
    "tr",
    { tabindex: 0, click: () => showCase(item, row), keydown: (event) => event.key === "Enter" && showCase(item, row) },
    cell(item.episode_index),
    cell(item.policy_seed),
    cell(item.blame, item.blame === "none" ? "quiet" : "strong"),
    ...item.arms.map((attempt) => cell(attempt.outcome, tone(attempt))),
    cell(item.prompt, "prompt"),
    cell(item.arms.filter((attempt) => attempt.video).length || ""),
  );
  return row;
}

const showPage = pager(byId("pager"), 12, (items) => {
  byId("rows").replaceChildren(...items.map(caseRow));
  if (items.length) showCase(items[0], byId("rows").firstChild);
});
const refresh = () => showPage(cases.filter((item) => ["", item.blame].includes(byId("blame").value)));
byId("blame").addEventListener("input", refresh);
refresh();
