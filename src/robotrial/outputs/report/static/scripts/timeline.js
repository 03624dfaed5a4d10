// The timeline under the videos: a ruler, the tracks that a page adds, and the playhead. A click or a drag seeks.

const TICK_STEPS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600];
const MAX_TICKS = 6;

// A track is a function from a scale to an element. A scale places steps along the timeline, in percent of its width.
function scaleOf(playback) {
  const lastStep = Math.max(playback.lastStep, 1);
  const shareOf = (step) => clamp(step / lastStep, 0, 1);
  const at = (step) => `${100 * shareOf(step)}%`;
  const width = (from, to) => `${100 * (shareOf(to) - shareOf(from))}%`;
  const span = (from, to) => `left: ${at(from)}; width: ${width(from, to)}`;
  return { playback, lastStep, shareOf, at, width, span };
}

function timeline(playback, tracks) {
  const ruler = html("div", { class: "ruler", role: "slider", tabindex: 0, "aria-label": "Time", "aria-valuemin": 0 });
  const trackList = html("div", { class: "tracks" });
  const playhead = html("div", { class: "playhead" });
  const element = html("div", { class: "timeline" }, ruler, trackList, playhead);

  let scale = null;
  const movePlayhead = () => {
    playhead.style.left = scale.at(playback.step);
    ruler.setAttribute("aria-valuenow", playback.step);
    ruler.setAttribute("aria-valuetext", playback.timeOf(playback.step));
  };
  const draw = () => {
    element.hidden = playback.lastStep === 0;
    const newScale = scaleOf(playback);
    if (newScale.lastStep !== scale?.lastStep) {
      scale = newScale;
      ruler.setAttribute("aria-valuemax", scale.lastStep);
      setChildren(ruler, ...rulerTicks(scale));
      setChildren(trackList, ...tracks.map((track) => track(scale)));
    }
    movePlayhead();
  };

  const seekToPointer = (event) => {
    const box = element.getBoundingClientRect();
    playback.seek((scale.lastStep * (event.clientX - box.left)) / box.width);
  };
  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || event.target.closest("button")) return;
    element.setPointerCapture(event.pointerId);
    playback.pause();
    if (event.pointerType === "mouse") seekToPointer(event); // A finger may be about to scroll the page.
  });
  for (const type of ["pointermove", "pointerup"]) {
    element.addEventListener(type, (event) => element.hasPointerCapture(event.pointerId) && seekToPointer(event));
  }
  ruler.addEventListener("keydown", (event) => {
    if (event.key !== "Home" && event.key !== "End") return;
    event.preventDefault();
    playback.stepBy(event.key === "Home" ? -playback.step : scale.lastStep);
  });

  playback.addEventListener("step", movePlayhead);
  playback.addEventListener("clips", draw);
  draw();
  return element;
}

function rulerTicks({ playback, lastStep, at, shareOf }) {
  const seconds = lastStep / playback.hz;
  const tickSeconds = TICK_STEPS_S.find((candidate) => seconds / candidate <= MAX_TICKS) ?? Math.ceil(seconds / MAX_TICKS);

  const ticks = [];
  for (let number = 0; number * tickSeconds <= seconds + 1e-9; number++) {
    const time = Number((number * tickSeconds).toFixed(1));
    const step = time * playback.hz;
    const side = shareOf(step) > 0.94 ? "tick before" : "tick";
    ticks.push(html("span", { class: side, style: `left: ${at(step)}` }, `${time} s`));
  }
  return ticks;
}

// A marker for something that happened at a step. Choosing it goes there. One that `isPlain` is no mishap.
function eventTrack(name, step, { isPlain = false } = {}) {
  return ({ playback, at, shareOf }) => {
    const side = shareOf(step) > 0.5 ? "flag before" : "flag";
    const goThere = () => playback.stepBy(step - playback.step);
    const label = `${name}, ${playback.timeOf(step)}`;
    const flag = html("button", { class: side, style: `left: ${at(step)}`, click: goThere }, label);
    const line = html("span", { class: "event-line", style: `left: ${at(step)}` });
    return html("div", { class: isPlain ? "event plain-event" : "event" }, line, flag);
  };
}

// A bar that is filled while a condition held. `turns` are the steps after which it became true and false, in turn.
function laneTrack({ name, isGoal, turns }, steps) {
  return ({ span }) => {
    const bar = html("div", { class: "lane-bar", style: span(0, steps) });
    const lane = html("div", { class: "lane" }, html("span", { class: "lane-name" }, name), html("div", { class: "lane-bars" }, bar));

    for (let place = 0; place < turns.length; place += 2) {
      const from = turns[place] <= 1 ? 0 : turns[place] - 0.5;
      const to = place + 1 < turns.length ? turns[place + 1] - 0.5 : steps;
      bar.parentElement.append(html("div", { class: isGoal ? "held goal" : "held", style: span(from, to) }));
    }
    return lane;
  };
}

function legendEntry(classes, text) {
  return html("span", {}, html("span", { class: `swatch ${classes}` }), text);
}
