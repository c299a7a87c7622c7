// Keeps the status page current without a reload, and says so when it cannot.
"use strict";

const PAUSE = 5000, PATIENCE = 10000, STALE_AFTER = 60000;
const content = document.getElementById("content"), warning = document.getElementById("stale");
let title = document.title, figuresFrom = Date.now(), trouble = "";

// Changes `node` into `wanted` in place, so that scroll, focus and open folds stay as the reader left them.
function patch(node, wanted) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  // A child is known by its id, or else by its place among the children of its kind.
  const key = child => child.id || child.nodeName;
  const spare = Map.groupBy([...node.childNodes].reverse(), key);
  const pairs = [...wanted.childNodes].map(child => [spare.get(key(child))?.pop(), child]);
  for (const unused of spare.values()) unused.forEach(child => child.remove());
  let next = node.firstChild;
  for (const [old, child] of pairs) {
    if (old) patch(old, child);
    if (old && old === next) next = next.nextSibling;
    else node.insertBefore(old ?? child, next);
  }
}

// The element that should stay still on the screen while things above it come and go.
function landmark() {
  const isInSight = ({top, bottom}) => bottom > 0 && top < innerHeight;
  const candidates = [...content.querySelectorAll(":focus"), ...content.querySelectorAll("main > [id]")];
  return scrollY > 0 ? candidates.find(node => isInSight(node.getBoundingClientRect())) : undefined;
}

async function refresh() {
  // The address is rebuilt because fetch refuses one that holds a password.
  const response = await fetch(location.origin + location.pathname + location.search, {
    signal: AbortSignal.timeout(PATIENCE),
  });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const wanted = page.getElementById("content");
  if (!wanted) return `The daemon answers with the error ${response.status}.`;
  if ("starting" in wanted.dataset && !("starting" in content.dataset)) return "The daemon is starting again.";
  const focused = document.activeElement, still = landmark(), top = still?.getBoundingClientRect().top;
  patch(content, wanted);
  if (still?.isConnected) scrollBy(0, still.getBoundingClientRect().top - top);
  focused?.focus({preventScroll: true});
  title = page.title;
  figuresFrom = Date.now() - 1000 * response.headers.get("Age");
  return "";
}

function spell(milliseconds) {
  const seconds = Math.round(milliseconds / 1000);
  const units = [[86400, "day"], [3600, "hour"], [60, "minute"]];
  const [size, unit] = units.find(([size]) => seconds >= 2 * size) ?? [1, "second"];
  return Math.round(seconds / size).toLocaleString("en", {style: "unit", unit, unitDisplay: "long"});
}

function markAge() {
  const age = Date.now() - figuresFrom;
  warning.hidden = !trouble && age < STALE_AFTER;
  warning.textContent = warning.hidden ? "" :
    `${trouble || "No new figures have come."} What you see is ${spell(age)} old, and may no longer be true.`;
  document.title = warning.hidden ? title : `Out of date · ${title}`;
}

async function keepCurrent() {
  trouble = await refresh().catch(() => "The daemon does not answer.");
  markAge();
  setTimeout(keepCurrent, PAUSE);
}

keepCurrent();
setInterval(markAge, PAUSE);
