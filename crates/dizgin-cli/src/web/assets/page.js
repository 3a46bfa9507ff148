// Keeps a page that the server rendered up to date, and sends its forms to the API.
// It makes no markup of its own: text from a run only ever goes into `textContent`.

const POLL_MS = 2000;
// The least time between two fetches of the page, however fast a run moves.
const REST_MS = 150;
// When the waiting calls change, another may slide under the pointer. For this long, no yes counts.
const SETTLE_MS = 700;
const NOTICE_MS = 8000;
const OFFLINE =
  "The server does not answer. If it was restarted, open the address that it printed.";

const live = /** @type {HTMLElement} */ (document.getElementById("live"));
const notice = /** @type {HTMLElement} */ (document.getElementById("notice"));

/** @type {EventSource | undefined} */
let events;
/** The reply that is arriving, and its entry in the timeline. */
let draft = { index: -1, text: "" };
let isStale = false;
let isRefreshing = false;
let isSending = false;
let settledAt = 0;
let noticeTimer = 0;

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

const waitingCalls = () => Array.from(live.querySelectorAll(".ask"), (ask) => ask.id).join();

/** @param {string} message */
function say(message) {
  notice.textContent = message;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), NOTICE_MS);
}

/** @param {Node} node */
const keyOf = (node) => `${node.nodeName}#${node instanceof Element ? node.id : ""}`;

/**
 * Makes a node like a fresh one in place, so that focus, typing and unfolded calls survive.
 * @param {Node} node
 * @param {Node} fresh
 */
function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (!(node instanceof Element && fresh instanceof Element)) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const old = Map.groupBy(node.childNodes, keyOf);
  const pairs = Array.from(fresh.childNodes, (child) => ({
    child,
    kept: old.get(keyOf(child))?.shift(),
  }));
  for (const gone of [...old.values()].flat()) gone.remove();
  for (const [place, { child, kept }] of pairs.entries()) {
    const there = node.childNodes[place] ?? null;
    if (kept !== there) node.insertBefore(kept ?? child, there);
    if (kept) morph(kept, child);
  }
}

/**
 * Changes the page. A reader who has scrolled to its end stays there.
 * @param {() => void} change
 */
function update(change) {
  const page = document.documentElement;
  const follows = events && scrollY > 0 && scrollY + innerHeight >= page.scrollHeight - 8;
  change();
  const place = live.querySelector(`#entry-${draft.index} .draft`);
  if (place) place.textContent = draft.text;
  if (follows) scrollTo(0, page.scrollHeight);
}

function lockButtons() {
  const isSettling = performance.now() < settledAt;
  for (const button of live.querySelectorAll("button")) {
    // Unlike `disabled`, this keeps the keyboard's focus.
    button.ariaDisabled = isSending || (isSettling && button.matches(".approve")) ? "true" : null;
  }
}

/** @param {Document} fresh */
function show(fresh) {
  const [content, before] = [fresh.getElementById("live"), waitingCalls()];
  if (!content) return say(fresh.querySelector(".sentence")?.textContent ?? OFFLINE);
  if (notice.textContent === OFFLINE) notice.replaceChildren();
  document.title = fresh.title;
  update(() => morph(live, content));
  if (waitingCalls() !== before) {
    settledAt = performance.now() + SETTLE_MS;
    setTimeout(lockButtons, SETTLE_MS + 10);
  }
  lockButtons();
  follow();
}

async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isStale) {
    isStale = false;
    const began = performance.now();
    const html = await fetch(location.href)
      .then((response) => response.text())
      .catch(() => "");
    show(new DOMParser().parseFromString(html, "text/html"));
    // A long run's page costs more to make, and watching must not slow the run.
    await sleep(Math.min(POLL_MS, REST_MS + 3 * (performance.now() - began)));
  }
  isRefreshing = false;
}

/** Listens to a running run. A hidden tab does not, since a browser has few connections to spare. */
function follow() {
  const address = document.hidden ? undefined : document.getElementById("next")?.dataset.events;
  if (!address) return hangUp();
  if (events) return;
  draft = { index: -1, text: "" };
  events = new EventSource(address);
  events.addEventListener("entry", refresh);
  events.addEventListener("result", refresh);
  events.addEventListener("error", hangUp);
  events.addEventListener("text", (event) => {
    /** @type {{index: number, shown: string}} */
    const { index, shown } = JSON.parse(event.data);
    update(() => {
      draft = { index, text: index === draft.index ? draft.text + shown : shown };
    });
  });
}

function hangUp() {
  events?.close();
  events = undefined;
}

/**
 * A form's fields as the API takes them. Empty ones are left out.
 * @param {HTMLFormElement} form
 */
function bodyOf(form) {
  const { max_usd, ...fields } = Object.fromEntries(
    [...new FormData(form)].filter(([, value]) => value),
  );
  return JSON.stringify({ ...fields, limits: max_usd && { max_usd } });
}

/** @param {HTMLFormElement} form */
async function send(form) {
  /** @type {{run?: string, error?: string}} */
  const { run, error } = await fetch(form.action, { method: "POST", body: bodyOf(form) })
    .then((response) => response.json())
    .catch(() => ({ error: OFFLINE }));
  if (error) return say(error);
  form.reset();
  if ("opensRun" in form.dataset) location.assign(`/runs/${run}${new URL(form.action).search}`);
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.querySelector("[aria-disabled]")) return;
  isSending = true;
  lockButtons();
  await send(form);
  isSending = false;
  refresh();
});

document.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target instanceof HTMLTextAreaElement) {
    target.form?.requestSubmit();
  }
});

document.addEventListener("visibilitychange", () => (document.hidden ? hangUp() : refresh()));
// A hidden tab goes on asking, as slowly as the browser likes, so that its title counts the inbox.
setInterval(refresh, POLL_MS);
follow();
