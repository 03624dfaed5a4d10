// The parts of an open trial that several pages show.

// The tracks and the legend for the `events` and `lanes` of a trial's course.
function courseTracks({ events, lanes, steps }) {
  const tracks = [
    ...events.map(({ name, step }) => eventTrack(name, step)),
    ...lanes.map((lane) => laneTrack(lane, steps)),
  ];
  const legend = [
    lanes.some((lane) => lane.isGoal) && legendEntry("held goal", "part of the goal holds"),
    lanes.some((lane) => !lane.isGoal) && legendEntry("held", "other condition holds"),
    lanes.length && legendEntry("lane-bar", "does not hold"),
  ];
  return { tracks, legend: legend.filter(Boolean) };
}

function trialTitle({ episode, seed }) {
  return `Episode ${episode}, seed ${seed}: `;
}

function promptLine(prompt) {
  return prompt && html("p", { id: "prompt" }, prompt);
}

// Links to the same trial on the page of each run. A side has a `name`, and the `link` if its run has a page.
function runLinks(sides) {
  const linked = sides.filter((side) => side.link);
  if (sides.length === 1 && linked.length) {
    return html("p", { class: "related" }, html("a", { href: linked[0].link }, "Open it in its run"));
  }
  const links = linked.map(({ name, link }) => html("a", { class: "chip", href: link }, name));
  return links.length > 0 && html("p", { class: "related" }, "Open it in its run:", ...links);
}
