// The step that is shown, and the clips that show it together. Frame N of a video is the state after N steps.

// What the arrow keys move by where the videos' rate is unknown.
const NOMINAL_HZ = 25;
// A playing clip is pulled back when it strays further than this from the longest one.
const MAX_DRIFT_S = 0.1;
// All clips wait while any that is still being drawn has less than this in hand.
const LEAD_OF_DRAWING_S = 0.1;

// Its events: `step` when the step changes, `state` when it starts or stops, and `clips` when a clip has loaded.
class Playback extends EventTarget {
  #frameRequest = null;
  #recordedSteps;

  clips = [];
  isPlaying = false;
  speed = 1;

  // `hz` and `steps` are the trial's rate and length, if they are known. `step` is where to begin.
  constructor({ hz, steps, step = 0 }) {
    super();
    this.hasSteps = Boolean(hz);
    this.hz = hz || NOMINAL_HZ;
    this.#recordedSteps = steps ?? 0;
    this.step = step;
  }

  get readyClips() {
    return this.clips.filter((clip) => clip.isReady);
  }

  get lastStep() {
    return Math.max(this.#recordedSteps, ...this.readyClips.map((clip) => this.lastStepOf(clip)));
  }

  lastStepOf(clip) {
    return Math.max(0, Math.round(clip.duration * this.hz) - 1);
  }

  // A step as a time in the trial, as in "1.52 s".
  timeOf(step) {
    return `${(step / this.hz).toFixed(2)} s`;
  }

  // Put a clip at a place, in place of the one that was there.
  setClip(place, clip) {
    this.clips[place]?.close();
    this.clips[place] = clip;
    clip.addEventListener("settled", () => this.#takeSettled());
    this.#announce("clips");
  }

  seek(step) {
    this.step = clamp(Math.round(step), 0, this.lastStep);
    for (const clip of this.readyClips) this.#show(clip);
    this.#announce("step");
  }

  stepBy(steps) {
    this.pause();
    this.seek(this.step + steps);
  }

  toggle() {
    if (this.isPlaying) this.pause();
    else this.play();
  }

  play() {
    if (this.isPlaying || !this.readyClips.length) return;
    if (this.step >= this.lastStepOf(this.#longestClip())) this.seek(0);
    this.isPlaying = true;
    this.#follow();
    this.#announce("state");
  }

  pause() {
    if (!this.isPlaying) return;
    this.isPlaying = false;
    cancelAnimationFrame(this.#frameRequest);
    for (const clip of this.readyClips) clip.pause();
    this.seek(this.step); // All clips stop on the same frame.
    this.#announce("state");
  }

  setSpeed(speed) {
    this.speed = speed;
    for (const clip of this.readyClips) {
      if (clip.isPlaying) clip.play(speed);
    }
  }

  close() {
    cancelAnimationFrame(this.#frameRequest);
    for (const clip of this.clips) clip.close();
    this.#announce("close");
  }

  #takeSettled() {
    const isLengthKnown = !this.clips.some((clip) => clip.isLoading);
    if (isLengthKnown) this.step = Math.min(this.step, this.lastStep);
    for (const clip of this.readyClips) {
      if (!clip.isPlaying) this.#show(clip);
    }
    this.#announce("clips");
  }

  #longestClip() {
    return this.readyClips.reduce((longest, clip) => (clip.duration > longest.duration ? clip : longest));
  }

  // The middle of a frame is safe from rounding. A clip that is over stays on its last frame.
  #show(clip) {
    const step = Math.min(this.step, this.lastStepOf(clip));
    clip.seek((step + 0.5) / this.hz);
  }

  // On each frame of the screen, take the step from the longest clip, and keep the others with it.
  #follow() {
    if (!this.readyClips.length) {
      this.pause();
      return;
    }

    const leader = this.#longestClip();
    const end = this.lastStepOf(leader);
    this.step = leader.hasEnded ? end : clamp(Math.floor(leader.time * this.hz), 0, end);
    if (this.step === end) {
      this.pause();
      return;
    }

    const mustWait = this.readyClips.some((clip) => clip.lacks(leader.time + LEAD_OF_DRAWING_S));
    for (const clip of this.readyClips) {
      if (mustWait) clip.pause();
      else this.#keepUp(clip, leader);
    }
    this.#announce("step");
    this.#frameRequest = requestAnimationFrame(() => this.#follow());
  }

  #keepUp(clip, leader) {
    const isOver = this.step >= this.lastStepOf(clip);
    if (isOver && clip.isPlaying) {
      clip.pause();
      this.#show(clip);
    }
    if (isOver) return;

    const hasStrayed = Math.abs(clip.time - leader.time) > MAX_DRIFT_S * Math.max(1, this.speed);
    if (hasStrayed && !clip.isSeeking) clip.seek(leader.time);
    if (!clip.isPlaying && !clip.hasEnded) clip.play(this.speed);
  }

  #announce(type) {
    this.dispatchEvent(new Event(type));
  }
}
