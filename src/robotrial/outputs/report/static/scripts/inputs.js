// What the policy saw and sent at the chosen step. Only `robotrial view` can tell.

const TRIAL_VIDEO = /videos\/((?:episode|branch)_[^/]+)\.mp4$/;
// The step must rest this long before the server is asked.
const INPUTS_DELAY_MS = 200;
const SIGNIFICANT_DIGITS = 3;

// Whether the panel is unfolded. It stays as it was left when another trial opens.
// On a narrow screen it begins folded, as it would push the list far down.
let areInputsUnfolded = matchMedia("(min-width: 961px)").matches;

class InputsPanel {
  #asking = new AbortController();
  #shownAddress = null;

  constructor(playback) {
    this.playback = playback;
    this.choice = html("select", { "aria-label": "Whose inputs", input: () => this.#update() });
    this.status = html("p", { class: "caption", role: "status" });
    this.content = html("div", { class: "inputs-content" });

    const summary = html("summary", {}, "What the policy saw and sent");
    const head = html("div", { class: "inputs-head" }, this.status, this.choice);
    this.element = html("details", { id: "inputs", toggle: () => this.#fold() }, summary, head, this.content);
    this.element.open = areInputsUnfolded;

    playback.addEventListener("clips", () => this.#listClips());
    playback.addEventListener("state", () => this.#update());
    playback.addEventListener("step", () => playback.isPlaying || this.#update());
    playback.addEventListener("close", () => this.#asking.abort());
    this.#listClips();
  }

  #fold() {
    areInputsUnfolded = this.element.open;
    this.#update();
  }

  #listClips() {
    const chosen = this.choice.value;
    const options = [];
    for (const [place, clip] of this.playback.clips.entries()) {
      if (TRIAL_VIDEO.test(clip.address ?? "")) options.push(html("option", { value: place }, clip.name));
    }
    setChildren(this.choice, ...options);
    if (options.some((option) => option.value === chosen)) this.choice.value = chosen;

    this.choice.hidden = options.length < 2;
    this.element.hidden = options.length === 0;
    this.#update();
  }

  async #update() {
    this.#asking.abort();
    this.#asking = new AbortController();
    const { signal } = this.#asking;
    const clip = this.playback.clips[this.choice.value];
    if (!clip || !this.element.open) return;

    if (this.playback.isPlaying) return this.#wait("Pause to see a step.");
    if (clip.isLoading) return this.#wait("This follows the video.");

    const step = Math.min(this.playback.step, clip.isReady ? this.playback.lastStepOf(clip) : Infinity);
    const address = clip.address.replace(TRIAL_VIDEO, `steps/$1/${step}.json`);
    if (address === this.#shownAddress) return;
    this.#wait(`Looking up step ${step}…`);
    await delay(INPUTS_DELAY_MS, signal);

    try {
      const response = await request(address, { signal });
      this.#show(await response.json());
      this.#shownAddress = address;
    } catch (error) {
      if (signal.aborted) return;
      setChildren(this.content);
      this.#wait(error instanceof Refusal ? error.message : SERVER_IS_GONE);
    }
  }

  // What is shown belongs to another step, so it is dimmed.
  #wait(reason) {
    this.#shownAddress = null;
    this.status.textContent = reason;
    this.content.setAttribute("aria-busy", true);
  }

  #show(inputs) {
    const { step, asked_at: askedAt } = inputs;
    const when = askedAt === step ? "The policy was asked here." : `The policy was last asked at step ${askedAt}.`;
    this.status.textContent = `Step ${step}. ${when}`;
    this.content.removeAttribute("aria-busy");

    const images = inputs.images.map(({ name, src }) => {
      return html("figure", {}, html("img", { src, alt: name }), html("figcaption", {}, name));
    });
    const facts = [];
    for (const [name, value] of Object.entries({ prompt: inputs.prompt, ...inputs.values })) {
      if (value !== null && value !== "") facts.push(html("dt", {}, name), html("dd", {}, valueText(value)));
    }
    setChildren(
      this.content,
      ...inputs.notes.map((note) => html("p", { class: "caption" }, note)),
      images.length && html("div", { class: "seen" }, ...images),
      html("dl", { class: "facts" }, ...facts),
      inputs.actions.length && actionTable(inputs),
    );
    centreCurrentAction(this.content);
  }
}

function valueText(value) {
  if (Array.isArray(value)) return value.map((member) => (Array.isArray(member) ? `[${valueText(member)}]` : valueText(member))).join(", ");
  if (Number.isInteger(value)) return String(value);
  if (typeof value === "number") return String(Number(value.toPrecision(SIGNIFICANT_DIGITS)));
  if (typeof value === "string") return value;
  return JSON.stringify(value);
}

// Scrolls the table alone. `scrollIntoView` would also move the page.
function centreCurrentAction(content) {
  const row = content.querySelector("tr[aria-current=true]");
  if (!row) return;
  const table = row.closest(".actions");
  table.scrollTop = row.offsetTop - table.clientHeight / 2;
}

// The chunk that was played from where the policy was asked. The action that leaves the chosen step is marked.
function actionTable({ step, asked_at: askedAt, actions, action_names: names }) {
  const titles = actions[0].map((_, place) => names?.[place] ?? String(place));
  const heads = ["From step", ...titles].map((title) => html("th", { class: "number" }, title));

  const rows = actions.map((action, place) => {
    const cells = [askedAt + place, ...action].map((value) => html("td", { class: "number" }, valueText(value)));
    return html("tr", { "aria-current": askedAt + place === step }, ...cells);
  });
  const table = html("table", {}, html("tr", {}, ...heads), ...rows);
  return html("div", { class: "actions", tabindex: 0, role: "group", "aria-label": "Actions" }, table);
}
