// The goal-progress plot: one lane for each condition, filled while it held.

function progressPlot(trial, texts, video) {
  const [left, width, top, pitch] = [190, 370, trial.events.length * 13 + 4, 20];
  const bottom = top + pitch * trial.lanes.length;
  const x = (step) => left + (width * step) / trial.steps;
  const upright = (kind, at, from = top) => svg("line", { class: kind, x1: at, x2: at, y1: from, y2: bottom });
  const plot = svg("svg", { class: "plot", viewBox: `0 0 570 ${bottom + 20}`, role: "img", "aria-label": "Goal progress" });

  trial.lanes.forEach(([text, ...changes], place) => {
    const [name, y] = [texts[text], top + pitch * place];
    const short = name.length > 30 ? `${name.slice(0, 29)}…` : name;
    plot.append(
      svg("text", { x: left - 8, y: y + 14, "text-anchor": "end" }, short, svg("title", {}, name)),
      svg("rect", { class: "track", x: left, y: y + 4, width, height: 12 }),
    );
    for (let turn = 0; turn < changes.length; turn += 2) {
      const [from, to] = [x(changes[turn] - 1), x((changes[turn + 1] ?? trial.steps + 1) - 1)];
      const kind = name.startsWith("(") || name === "whole goal" ? "held" : "bar";
      plot.append(svg("rect", { class: kind, x: from, y: y + 4, width: Math.max(to - from, 1.5), height: 12 }));
    }
  });
  trial.events.forEach(([text, step], place) => {
    const y = 10 + 13 * place;
    plot.append(upright("event", x(step), y - 8), svg("text", { x: x(step) - 4, y, "text-anchor": "end" }, texts[text]));
  });
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    const position = { x: left + width * share, y: bottom + 14, "text-anchor": share < 1 ? "middle" : "end" };
    plot.append(svg("text", position, `${(trial.seconds * share).toFixed(1)} s`));
  }
  if (video) followVideo(plot, video, upright("playhead", left), width);
  return plot;
}

function followVideo(plot, video, playhead, width) {
  plot.append(playhead);
  video.addEventListener("timeupdate", () =>
    playhead.setAttribute("transform", `translate(${(width * video.currentTime) / video.duration || 0})`),
  );
}
