// One video under its caption. A `Playback` tells it which step to show.

// A video that a server has at hand comes sooner than this.
const DRAWING_NOTICE_MS = 450;

class Clip extends EventTarget {
  #lifetime = new AbortController();
  #video = null;
  #stream = null;
  #nextSeek = null;

  // Whether the video can be shown, and whether it is still being loaded. The event `settled` tells of a change.
  isReady = false;
  isLoading = false;

  // `name` is plain text, and `caption` may be an element.
  // A clip without an `address` has not been drawn, unless `absence` says why there can be no video.
  // `start` and `end` are the seconds of one episode in a file that holds many.
  constructor({ name, caption = name, address, absence, start = 0, end = null }) {
    super();
    Object.assign(this, { name, address, start, end });
    this.isUndrawn = !address && !absence;

    this.screen = html("div", { class: "screen" });
    this.element = html("figure", {}, html("figcaption", {}, caption), this.screen);
    if (address) this.#load();
    else this.#say(absence || "Not drawn yet");
  }

  get duration() {
    return Math.min(this.end ?? Infinity, this.#video.duration) - this.start;
  }

  get time() {
    return this.#nextSeek ?? this.#video.currentTime - this.start;
  }

  get isSeeking() {
    return this.#video.seeking;
  }

  get isPlaying() {
    return !this.#video.paused && !this.#video.ended;
  }

  get hasEnded() {
    return this.#video.ended;
  }

  // Whether the server has yet to draw the frame at this time.
  lacks(seconds) {
    return Boolean(this.#stream) && this.#stream.drawnUntil < seconds;
  }

  // Chromium can hang when one seek interrupts another, so the latest waits for its turn.
  // It need not wait for one whose frame has yet to be drawn.
  seek(seconds) {
    const mustWait = this.isSeeking && !this.lacks(this.#video.currentTime);
    this.#nextSeek = mustWait ? seconds : null;
    if (!mustWait) this.#video.currentTime = this.start + seconds;
  }

  play(speed) {
    this.#video.playbackRate = speed;
    this.#video.play().catch(() => {}); // A pause may come first. A broken video says so in its own place.
  }

  pause() {
    this.#video.pause();
  }

  close() {
    this.#lifetime.abort();
    if (this.#video) releaseVideo(this.#video);
  }

  async #load({ mayStream = true } = {}) {
    const { signal } = this.#lifetime;
    this.isReady = false;
    this.isLoading = true;
    this.#say("Loading…", "waiting");
    if (site.isLive) {
      delay(DRAWING_NOTICE_MS, signal).then(() => this.isLoading && this.#say("Drawing the video…", "waiting"));
    }

    try {
      await this.#open(await seekableSource(this.address, signal, mayStream));
    } catch (error) {
      this.#say(error instanceof Refusal ? error.message : SERVER_IS_GONE);
    }
    this.isLoading = false;
    if (!signal.aborted) this.dispatchEvent(new Event("settled"));
  }

  async #open({ url, stream }) {
    if (this.#lifetime.signal.aborted) return;
    const video = html("video", { src: url, playsinline: "", preload: "auto", "aria-label": this.name });
    video.muted = true;
    this.#video = video;
    this.#stream = stream;
    this.#nextSeek = null;
    video.addEventListener("seeked", () => this.#nextSeek !== null && this.seek(this.#nextSeek));

    const hasLoaded = await new Promise((resolve) => {
      video.addEventListener("loadedmetadata", () => resolve(true));
      video.addEventListener("error", () => resolve(false));
    });
    if (!hasLoaded && stream) return this.#open(await seekableSource(this.address, this.#lifetime.signal, false));
    if (!hasLoaded) throw new Refusal(await whyUnplayable(this.address));

    this.element.style.setProperty("--aspect", video.videoWidth / video.videoHeight);
    setChildren(this.screen, video, stream && this.#progressOf(stream));
    this.isReady = true;
    // If the drawing breaks off, a request for the whole video tells why.
    if (stream) video.addEventListener("error", () => this.#load({ mayStream: false }), { once: true });
  }

  #progressOf(stream) {
    const note = html("span", { class: "drawing" });
    const update = () => {
      note.hidden = stream.drawnUntil === Infinity;
      note.textContent = `Drawn up to ${stream.drawnUntil.toFixed(1)} s…`;
    };
    stream.addEventListener("grown", update);
    update();
    return note;
  }

  #say(message, kind = "missing") {
    setChildren(this.screen, html("div", { class: kind, role: "status" }, message));
  }
}
