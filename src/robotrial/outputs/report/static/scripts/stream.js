// A video that `robotrial view` sends while it draws it, as a fragmented MP4. The event `grown` tells of more frames.

const H264 = 'video/mp4; codecs="avc1.42E01E"';
// The header of such an answer. It gives the seconds of the whole video.
const DURATION_HEADER = "X-Content-Duration";

const canStream = () => Boolean(window.MediaSource?.isTypeSupported(H264));

class VideoStream extends EventTarget {
  media = new MediaSource();
  // The seconds that have come so far. It is infinite once all have.
  drawnUntil = 0;

  constructor(response) {
    super();
    this.media.addEventListener("sourceopen", () => this.#feed(response).catch(() => this.#fail()), { once: true });
  }

  async #feed(response) {
    this.media.duration = Number(response.headers.get(DURATION_HEADER));
    const buffer = this.media.addSourceBuffer(H264);
    const reader = response.body.getReader();

    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      buffer.appendBuffer(part.value);
      await new Promise((resolve) => buffer.addEventListener("updateend", resolve, { once: true }));
      if (buffer.buffered.length) this.#grow(buffer.buffered.end(buffer.buffered.length - 1));
    }
    this.media.endOfStream();
    this.#grow(Infinity);
  }

  #grow(seconds) {
    this.drawnUntil = seconds;
    this.dispatchEvent(new Event("grown"));
  }

  // The video element then reports an error.
  #fail() {
    if (this.media.readyState === "open") this.media.endOfStream("decode");
  }
}
