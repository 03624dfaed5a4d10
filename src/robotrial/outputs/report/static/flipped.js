// The episodes that flipped between two runs, with their videos side by side.

const direction = (flip) => (flip.b.rate > flip.a.rate ? "gained" : "lost");

function sideFigure(name, { rate, seed, success, video }) {
  const outcome = success ? "success" : "failure";
  const detail = [seed !== null && `seed ${seed}`, rate % 1 && `${Math.round(100 * rate)}% over all seeds`].filter(Boolean);
  const caption = html("span", {}, `${name}: `, html("b", { class: outcome }, outcome), ...detail.map((text) => `, ${text}`));
  return figure(caption, video ? player(video) : html("p", { class: "missing" }, "No video"));
}

function flipCard(flip, pair) {
  const videos = html("div", { class: "videos" }, sideFigure(pair.a, flip.a), sideFigure(pair.b, flip.b));
  const title = html("h3", {}, `Episode ${flip.episode}: ${direction(flip)}`);
  return html("article", { class: "flip" }, title, html("p", {}, flip.prompt), videos, playTogether(videos));
}

function videoAdvice(flips, pair, resume) {
  const lacking = ["a", "b"].filter((side) => resume[pair[side]] && flips.some((flip) => !flip[side].video));
  const commands = lacking.map((side) => `${resume[pair[side]]} --videos all`).join("\n");
  return commands && html("div", { class: "caption" }, "To draw the missing videos, run this and compare again:", html("pre", {}, commands));
}

function startFlips({ pairs, resume }) {
  const pair = () => pairs[byId("pair").value];
  const show = pager(byId("pager"), 4, (flips) => {
    byId("flips").replaceChildren(...flips.map((flip) => flipCard(flip, pair())));
    byId("advice").replaceChildren(videoAdvice(flips, pair(), resume));
  });
  const refresh = () => {
    const [{ a, b, gained, lost, listed }, wanted] = [pair(), byId("direction").value];
    const cut = listed.length < gained + lost ? ` ${count(listed.length)} are listed.` : "";
    byId("tally").textContent = `Against ${a}, ${b} gained ${count(gained)} and lost ${count(lost)}.${cut}`;
    show(listed.filter((flip) => !wanted || wanted === direction(flip)));
  };
  byId("filters").addEventListener("input", refresh);
  refresh();
}

if (byId("flipped")) startFlips(readData("flip-data"));
