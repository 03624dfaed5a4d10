// The videos of the open item, with one set of controls and one timeline for all of them.

const SPEEDS = [0.25, 0.5, 1, 2];
const STEPS_WITH_SHIFT = 10;

class Viewer {
  // `clips` are the arguments of each `Clip`. `tracks` go on the timeline, and `legend` explains them.
  // The rest is for the `Playback`.
  constructor({ clips, tracks = [], legend = [], ...timing }) {
    const playback = new Playback(timing);
    this.playback = playback;
    this.screens = html("div", { class: "screens", click: (event) => event.target.matches("video") && playback.toggle() });
    this.advice = html("div", { class: "caption", id: "how-to-draw" }, "To watch any trial, run:", commandBox(site.viewCommand));
    for (const [place, clip] of clips.entries()) this.setClip(place, clip);

    this.element = html(
      "div",
      { class: "viewer" },
      this.screens,
      this.advice,
      this.#controls(),
      timeline(playback, tracks),
      legend.length && html("p", { class: "legend" }, ...legend),
    );
    this.inputs = site.isLive && playback.hasSteps && new InputsPanel(playback).element;
  }

  setClip(place, clipArguments) {
    const clip = new Clip(clipArguments);
    const former = this.playback.clips[place];
    if (former) {
      clip.element.style.cssText = former.element.style.cssText; // It keeps its size while it loads.
      former.element.replaceWith(clip.element);
    } else {
      this.screens.append(clip.element);
    }
    this.playback.setClip(place, clip);
    this.advice.hidden = site.isLive || !this.playback.clips.some((shown) => shown.isUndrawn);
  }

  // Returns whether the key is one of the viewer's.
  press({ key, shiftKey }) {
    const steps = shiftKey ? STEPS_WITH_SHIFT : 1;
    if (key === " ") this.playback.toggle();
    else if (key === "ArrowLeft") this.playback.stepBy(-steps);
    else if (key === "ArrowRight") this.playback.stepBy(steps);
    else return false;
    return true;
  }

  #controls() {
    const { playback } = this;
    const play = html("button", { id: "play", class: "primary", title: "Space", click: () => playback.toggle() });
    const stepButton = (label, symbol, title, steps) => {
      return html("button", { "aria-label": label, title, click: () => playback.stepBy(steps) }, symbol);
    };
    const position = html("span", { id: "position" });

    const speeds = SPEEDS.map((speed) => html("option", { value: speed }, `${speed}×`));
    const speedChoice = html("select", { "aria-label": "Speed", input: () => playback.setSpeed(Number(speedChoice.value)) }, ...speeds);
    speedChoice.value = playback.speed;
    const enlarge = html("button", { class: "optional", click: () => this.#toggleFullScreen() }, "Full screen");

    const element = html(
      "div",
      { class: "controls" },
      play,
      stepButton("One step back", "−1", "Left arrow", -1),
      stepButton("One step on", "+1", "Right arrow", 1),
      position,
      speedChoice,
      document.fullscreenEnabled && enlarge,
    );

    const update = () => {
      const step = playback.hasSteps && html("span", {}, `step ${playback.step}`);
      setChildren(position, step, html("span", { class: "quiet" }, playback.timeOf(playback.step)));
      element.hidden = !playback.clips.some((clip) => clip.isReady || clip.isLoading) && !site.isLive;
      element.hidden ||= playback.lastStep === 0;
      setUsable(play, playback.readyClips.length > 0);
    };
    const updateLabel = () => {
      play.textContent = playback.isPlaying ? "Pause" : "Play";
    };
    playback.addEventListener("step", update);
    playback.addEventListener("clips", update);
    playback.addEventListener("state", updateLabel);
    update();
    updateLabel();
    return element;
  }

  #toggleFullScreen() {
    if (document.fullscreenElement) document.exitFullscreen();
    else this.element.requestFullscreen();
  }
}
