// The tracks that show when a failure was lost: the chance of success that was left, and the oracle's rescue.

// The radius of the dot of one branch. A dot's area grows with the number of its branches.
const DOT_RADIUS_PX = 2.5;
const MAX_DOT_RADIUS_PX = 6.5;
// A gripper may open and close all the time, so only the events nearest to the moment are shown.
const MAX_EVENTS = 3;

// The tracks and the legend for a `moment` of cases.py.
function momentTracks(moment) {
  const { probes, lostBetween, takeovers } = moment;
  const hasChances = probes.some(([step]) => step > 0) || Boolean(lostBetween);
  const tracks = [
    hasChances && chanceTrack(moment),
    takeovers.length && rescueTrack(moment),
    ...nearestEvents(moment).map(([step, name]) => eventTrack(name, step, { isPlain: step !== moment.sign.step })),
  ];
  const legend = [
    hasChances && legendEntry("probe", "branches from a step"),
    lostBetween && legendEntry("pooled", "pooled, 95% interval"),
    lostBetween && legendEntry("lost", "lost here"),
    takeovers.length && legendEntry("held goal", "oracle wins"),
    takeovers.some(([, hasWon]) => !hasWon) && legendEntry("too-late", "oracle fails"),
  ];
  return { tracks: tracks.filter(Boolean), legend: legend.filter(Boolean) };
}

function chanceTrack({ probes, lostBetween, before, after, steps }) {
  return (scale) => {
    const chart = svg("svg", { class: "chance", role: "img", "aria-label": "The chance of success at each step" });
    for (const share of [0, 0.5, 1]) {
      chart.append(svg("line", { class: "grid", x2: "100%", y1: heightOf(share), y2: heightOf(share) }));
    }
    if (lostBetween) {
      const [first, last] = lostBetween;
      chart.append(
        ...pooledLevel(before, 0, first, scale),
        ...pooledLevel(after, last, steps, scale),
        svg("rect", { class: "lost", x: scale.at(first), width: scale.width(first, last), height: "100%" }),
      );
    }
    chart.append(...probes.map((probe) => probeDot(probe, scale)));
    const name = html("span", { class: "lane-name" }, "chance of success from here, 0 to 100%");
    return html("div", { class: "lane" }, name, chart);
  };
}

function heightOf(share) {
  return `${100 * (1 - share)}%`;
}

// The rate of all branches between two steps, as a line in the band of its interval.
function pooledLevel(rate, from, to, { at, width }) {
  if (!rate) return [];
  const [low, high] = rate.interval;
  const y = heightOf(rate.successes / rate.n);
  return [
    svg("rect", { class: "pooled", x: at(from), width: width(from, to), y: heightOf(high), height: `${100 * (high - low)}%` }),
    svg("line", { class: "level", x1: at(from), x2: at(to), y1: y, y2: y }),
  ];
}

function probeDot([step, successes, n], { at }) {
  const radius = Math.min(DOT_RADIUS_PX * Math.sqrt(n), MAX_DOT_RADIUS_PX);
  const title = svg("title", {}, `From step ${step}, ${successes} of ${n} succeed`);
  return svg("circle", { class: "probe", cx: at(step), cy: heightOf(successes / n), r: radius }, title);
}

// Between the oracle's last win and its next failure, nothing is known, and the bar stays empty.
function rescueTrack({ takeovers, rescuedUntil, steps }) {
  return ({ span }) => {
    const firstFailure = takeovers.find(([step]) => rescuedUntil === null || step > rescuedUntil);
    const bars = html(
      "div",
      { class: "lane-bars", id: "rescue" },
      html("div", { class: "lane-bar", style: span(0, steps) }),
      rescuedUntil !== null && html("div", { class: "held goal", style: span(0, rescuedUntil) }),
      firstFailure && html("div", { class: "too-late", style: span(firstFailure[0], steps) }),
    );
    return html("div", { class: "lane" }, html("span", { class: "lane-name" }, "if the oracle takes over"), bars);
  };
}

// The first sign of the failure is always among them.
function nearestEvents({ events, lostBetween, sign }) {
  if (!lostBetween) return [];
  const [centre] = lostBetween;
  const distanceOf = ([step]) => (step === sign.step ? -1 : Math.abs(step - centre));
  const nearest = [...events].sort((a, b) => distanceOf(a) - distanceOf(b)).slice(0, MAX_EVENTS);
  return events.filter((event) => nearest.includes(event));
}
