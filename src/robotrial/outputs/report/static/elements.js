// Text only ever enters the page as a text node or as an attribute's value, never as HTML.

const byId = (id) => document.getElementById(id);
const readData = (id) => JSON.parse(byId(id)?.textContent ?? "null");
const count = (number) => number.toLocaleString("en");

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const figure = (caption, content) => html("figure", {}, html("figcaption", {}, caption), content);

function player(address) {
  const video = html("video", { src: address, controls: "", playsinline: "", preload: "auto" });
  video.muted = true;
  const complaint = `Cannot play ${decodeURIComponent(address)}. It has moved, or this browser lacks its codec.`;
  video.addEventListener("loadedmetadata", () =>
    video.parentElement?.style.setProperty("--aspect", video.videoWidth / video.videoHeight),
  );
  video.addEventListener("error", () => video.replaceWith(html("p", { class: "missing" }, complaint)));
  return video;
}

// One episode of a file that holds many.
function spanPlayer(address, start, end) {
  const video = player(address);
  const keepInside = () => {
    // The frame at `end` is the next episode's first.
    const last = Math.max(start, Math.min(end ?? Infinity, video.duration) - 0.02);
    if (video.currentTime < start - 0.001) video.currentTime = start;
    if (video.currentTime > last + 0.001) {
      video.pause();
      video.currentTime = last;
    }
    return last;
  };
  const watch = () => {
    keepInside();
    if (!video.paused) requestAnimationFrame(watch);
  };
  for (const event of ["loadedmetadata", "seeked", "timeupdate"]) video.addEventListener(event, keepInside);
  video.addEventListener("play", () => {
    if (video.currentTime >= keepInside() - 0.001) video.currentTime = start;
    watch();
  });
  return video;
}

function playTogether(container) {
  const play = () => {
    for (const video of container.querySelectorAll("video")) {
      video.currentTime = 0;
      video.play().catch(() => {}); // A video that cannot play says so in its own place.
    }
  };
  const videos = container.querySelectorAll("video").length;
  return videos > 1 && html("div", { class: "controls" }, html("button", { click: play }, videos > 2 ? "Play all" : "Play both"));
}

// Only one page of a list is ever in the document, which keeps a large run quick.
function pager(container, size, draw) {
  return function show(items, place = 0) {
    const first = place - (place % size);
    const last = Math.min(first + size, items.length);
    const button = (label, target, usable) =>
      html("button", usable ? { click: () => show(items, target) } : { disabled: "" }, label);
    container.replaceChildren(
      html("span", { role: "status" }, last ? `${count(first + 1)}–${count(last)} of ${count(items.length)}` : "Nothing matches"),
      button("Previous", first - size, first > 0),
      button("Next", last, last < items.length),
    );
    draw(items.slice(first, last));
  };
}
