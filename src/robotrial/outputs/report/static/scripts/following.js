// Following a run while it goes on. The page is fetched again, and the parts marked `data-follows` are exchanged.
// The open item and the filters are no such parts, so they stay as they are.

const POLL_RUNNING_MS = 1500;
const POLL_ENDED_MS = 5000;
// The server gets this many times as long to rest as it took to make the page, since it shares cores with the run.
const REST_FACTOR = 4;
const FOCUSABLE = "a[href], button, summary";

// What the server last sent for each part. It is read before any script has changed them.
const sentParts = new Map();
if (site.isLive) {
  for (const part of document.querySelectorAll("[data-follows]")) sentParts.set(part.id, part.innerHTML);
}

// `onNewPage` is called after each exchange.
async function followServer(onNewPage) {
  let version = site.version;
  for (;;) {
    let waitMs = POLL_ENDED_MS;
    try {
      const status = await (await request("status.json")).json();
      if (status.is_running) waitMs = POLL_RUNNING_MS;

      if (status.version !== version) {
        const start = performance.now();
        await takeNewPage();
        onNewPage();
        version = status.version;
        waitMs = Math.max(waitMs, REST_FACTOR * (performance.now() - start));
      }
      showStatus(status.is_running ? "Running. This page follows it." : "", "running");
    } catch (error) {
      showStatus(`This page may be out of date. ${error.message}`, "stale");
    }
    await delay(waitMs);
    await untilVisible();
  }
}

function showStatus(text, kind) {
  const badge = byId("live-status");
  if (badge.textContent !== text) badge.textContent = text;
  badge.className = kind;
  badge.hidden = !text;
}

async function untilVisible() {
  if (!document.hidden) return;
  await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

async function takeNewPage() {
  const response = await request(location.pathname + location.search);
  const newPage = new DOMParser().parseFromString(await response.text(), "text/html");

  for (const newPart of newPage.querySelectorAll("[data-follows]")) {
    const part = byId(newPart.id);
    if (!part) continue;
    part.hidden = newPart.hidden;

    const sent = newPart.innerHTML;
    if (sent === sentParts.get(part.id)) continue;
    sentParts.set(part.id, sent);
    exchange(part, newPart);
  }
}

// What the reader has unfolded stays unfolded, and the focus keeps its place.
function exchange(part, newPart) {
  const unfolded = [...part.querySelectorAll("details")].map((details) => details.open);
  const focusPlace = [...part.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);

  part.replaceChildren(...newPart.childNodes);
  for (const [place, details] of part.querySelectorAll("details").entries()) {
    details.open = unfolded[place] ?? details.open;
  }
  part.querySelectorAll(FOCUSABLE)[focusPlace]?.focus({ preventScroll: true });
}
