// The map of starts. It dims what the filters hide, rings the open trial's scene, and chooses trials.

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// To the arrow keys, a mark that lies off to the side is this many times as far.
const SIDEWAYS_COST = 2;

function connectMap({ selection, choose, remember }) {
  const region = byId("map-part");

  region.addEventListener("click", (event) => {
    const mark = event.target.closest(".mark");
    if (!mark) return;
    const { episode, cell } = mark.dataset;

    if (episode) {
      choose(trialOfScene(selection, Number(episode)));
      return;
    }
    selection.filter({ cell: selection.filters.cell === cell ? "" : cell });
    if (!selection.listed.length) selection.go({ id: "", filters: { cell } });
    remember();
  });

  region.addEventListener("keydown", (event) => {
    if (!event.target.matches(".mark") || !Object.hasOwn(DIRECTIONS, event.key)) return;
    event.preventDefault();
    const next = nearestMark(event.target, DIRECTIONS[event.key]);
    if (!next) return;
    event.target.tabIndex = -1;
    next.tabIndex = 0;
    next.focus();
  });

  selection.onChange(() => paintMarks(selection));
}

// A scene opens with a trial that passes the filters, if it has one. Choosing it again goes through its seeds.
function trialOfScene(selection, episode) {
  const isOfScene = (trial) => trial.episode === episode && toneOf(trial.outcome) !== "unscored";
  const listed = selection.listed.filter(isOfScene);
  const trials = listed.length ? listed : selection.items.filter(isOfScene);

  const place = trials.indexOf(selection.open);
  if (place >= 0) return trials[(place + 1) % trials.length];
  const failures = trials.filter((trial) => trial.outcome !== "success");
  return selection.mostInteresting(failures.length ? failures : trials);
}

function paintMarks({ listed, open, filters }) {
  const marks = [...document.querySelectorAll("#starts .mark")];
  if (!marks.length) return;

  const hasCells = "cell" in marks[0].dataset;
  const keysOf = (trial) => (hasCells ? trial.cells.split(" ") : [String(trial.episode)]);
  const distinct = new Map();
  for (const trial of listed) distinct.set(hasCells ? trial.cells : trial.episode, trial);
  const listedKeys = new Set([...distinct.values()].flatMap(keysOf));
  const openKeys = open ? keysOf(open) : [];

  for (const mark of marks) {
    const key = mark.dataset.cell ?? mark.dataset.episode;
    mark.classList.toggle("dimmed", !listedKeys.has(key));
    mark.setAttribute("aria-current", openKeys.includes(key));
    if (hasCells) mark.setAttribute("aria-pressed", filters.cell === key);
    mark.tabIndex = -1;
  }

  // The Tab key stops at one mark, and the arrow keys lead to the others.
  const stop = marks.find((mark) => mark === document.activeElement) ?? marks.find((mark) => mark.matches("[aria-current=true]"));
  (stop ?? marks[0]).tabIndex = 0;
}

function nearestMark(from, [right, down]) {
  const centreOf = (mark) => {
    const box = mark.getBoundingClientRect();
    return { x: box.left + box.width / 2, y: box.top + box.height / 2 };
  };
  const origin = centreOf(from);

  let nearest = null;
  let lowestCost = Infinity;
  for (const mark of from.parentElement.querySelectorAll(".mark")) {
    const { x, y } = centreOf(mark);
    const ahead = (x - origin.x) * right + (y - origin.y) * down;
    const aside = Math.abs((x - origin.x) * down + (y - origin.y) * right);
    const cost = ahead + SIDEWAYS_COST * aside;
    if (ahead <= 0 || cost >= lowestCost) continue;
    nearest = mark;
    lowestCost = cost;
  }
  return nearest;
}
