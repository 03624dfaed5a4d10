// Getting a video's bytes: from disk, from a plain file server, or from `robotrial view`, which may draw it first.

const IS_ON_DISK = location.protocol === "file:";
const SERVER_IS_GONE = "The server does not answer. Start it again, and load this page again.";
// A folder counts as missing if this many of its videos are, or all that it should have.
const VIDEOS_TO_TRY = 3;
// Someone who goes through the list with the arrow keys should not make the server draw each trial.
const DRAWING_DELAY_MS = 200;

// For each folder of videos, the promise that its check has ended.
const folderChecks = new Map();
const missingFolders = new Set();

const folderOf = (address) => address.slice(0, address.lastIndexOf("/") + 1);
const isInMissingFolder = (address) => missingFolders.has(folderOf(address));
const canPlayVideos = () => html("video").canPlayType(H264) !== "";

// A problem whose message is a sentence for the user.
class Refusal extends Error {}

// Ask the page's server. An error of `robotrial view` is a sentence, which becomes the `Refusal`.
async function request(address, options = {}) {
  let response;
  try {
    response = await fetch(address, { cache: "no-store", ...options });
  } catch {
    throw new Refusal(SERVER_IS_GONE);
  }
  if (response.ok) return response;

  if (site.isLive) throw new Refusal(await response.text());
  if (response.status === 404) throw new Refusal(await whyUnplayable(address));
  throw new Refusal(`The server refuses ${decodeURIComponent(address)}, with status ${response.status}.`);
}

// A `url` of the video in which the browser can seek, which lasts until the signal ends it.
// Under `mayStream`, a video that the server is still drawing comes at once, with its `stream`.
async function seekableSource(address, signal, mayStream) {
  if (IS_ON_DISK) return { url: address };
  if (address.startsWith("file:")) {
    throw new Refusal("This video lies outside the run's folder. Open report.html from disk to see it.");
  }
  if (site.isLive) await delay(DRAWING_DELAY_MS, signal);

  const query = site.isLive && mayStream && canStream() ? "?stream" : "";
  const response = await request(address + query, { headers: { Range: "bytes=0-0" }, signal });
  if (response.headers.has(DURATION_HEADER)) {
    const stream = new VideoStream(response);
    return { url: temporaryUrl(stream.media, signal), stream };
  }

  const content = await response.blob();
  const servesRanges = response.status === 206;
  if (servesRanges) return { url: address };

  // Such a server has sent the whole file, and a browser can only seek in it from memory.
  return { url: temporaryUrl(content, signal) };
}

function temporaryUrl(object, signal) {
  const url = URL.createObjectURL(object);
  signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  return url;
}

async function whyUnplayable(address) {
  const name = decodeURIComponent(address);
  if (!canPlayVideos()) return `This browser cannot play H.264. Open ${name} in another one.`;

  await folderChecks.get(folderOf(address));
  if (!isInMissingFolder(address)) return `The video ${name} is missing or damaged.`;
  const folder = decodeURIComponent(folderOf(address));
  return `The videos folder is missing. This page looks for it at ${folder}, so send the whole folder with it.`;
}

// Find out which folders of these videos are missing, as when the page was sent alone. Resolves when all are checked.
function checkFolders(addresses) {
  if (site.isLive || !canPlayVideos()) return Promise.resolve();

  const samples = new Map();
  for (const address of addresses) {
    const folder = folderOf(address);
    if (!samples.has(folder)) samples.set(folder, new Set());
    if (samples.get(folder).size < VIDEOS_TO_TRY) samples.get(folder).add(address);
  }
  for (const [folder, sample] of samples) folderChecks.set(folder, checkFolder(folder, sample));
  return Promise.all(folderChecks.values());
}

async function checkFolder(folder, addresses) {
  for (const address of addresses) {
    if (await exists(address)) return;
  }
  missingFolders.add(folder);
}

async function exists(address) {
  if (!IS_ON_DISK) {
    const response = await fetch(address, { method: "HEAD" }).catch(() => null);
    return response?.status !== 404;
  }

  // A page on disk may not fetch files, but it may play them.
  const video = html("video", { preload: "metadata", src: address });
  const hasLoaded = await new Promise((resolve) => {
    video.addEventListener("loadedmetadata", () => resolve(true));
    video.addEventListener("error", () => resolve(false));
  });
  releaseVideo(video);
  return hasLoaded;
}

// Free the video's decoder and its connection at once.
function releaseVideo(video) {
  video.removeAttribute("src");
  video.load();
}
