// Building elements. Text only ever enters the page as a text node or as an attribute's value, never as HTML.

const byId = (id) => document.getElementById(id);
const readData = (id) => JSON.parse(byId(id).textContent);

const count = (number) => number.toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// What `Site` says about this page: `isLive`, `version`, and the `viewCommand` that serves it.
const site = readData("site-data");

// An attribute that is a function listens to the event of its name. Children that are false or null are left out.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function setChildren(element, ...children) {
  element.replaceChildren(...children.filter(Boolean));
}

// A button that is `disabled` would lose the keyboard's focus.
function setUsable(button, isUsable) {
  button.setAttribute("aria-disabled", !isUsable);
}

function isUsable(button) {
  return button.getAttribute("aria-disabled") !== "true";
}

// Resolves after a time, unless the signal ends the wait. It then never resolves.
function delay(milliseconds, signal) {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, milliseconds);
    signal?.addEventListener("abort", () => clearTimeout(timer));
  });
}
