// Keeps a page that the server rendered up to date, and sends its forms to the API.
// It makes no markup of its own: text from a run only ever goes into `textContent`.

import {
  addCards,
  allCards,
  closeCards,
  missingCards,
  placeCards,
  removeClosedCards,
} from "./cards.js";
import { morph } from "./morph.js";
import { changeInPlace, releaseSpace } from "./scroll.js";

const POLL_MS = 2000;
// The least time between two fetches of the page, however fast a run moves.
const REST_MS = 150;
// A new card can appear under a pointer that rests on empty space. It is locked for this long.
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
let noticeTimer = 0;
/** @type {Set<Element>} */
const settling = new Set();

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

/** Only the page of a running run has one. */
const eventsAddress = () => document.getElementById("next")?.dataset.events;

/** @param {string} message */
function say(message) {
  notice.textContent = message;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), NOTICE_MS);
}

/** @param {() => void} change */
function update(change) {
  changeInPlace(() => {
    change();
    const place = live.querySelector(`#entry-${draft.index} .draft`);
    if (place) place.textContent = draft.text;
  }, eventsAddress() !== undefined);
}

function lockButtons() {
  for (const button of live.querySelectorAll("form button")) {
    const card = button.closest(".ask");
    const isLocked = card && (settling.has(card) || card.matches(".sent, .closed"));
    // Unlike `disabled`, this keeps the keyboard's focus.
    button.ariaDisabled = isSending || isLocked ? "true" : null;
  }
}

/** @param {Element[]} cards */
async function lockBriefly(cards) {
  if (cards.length === 0) return;
  for (const card of cards) settling.add(card);
  lockButtons();
  await sleep(SETTLE_MS);
  for (const card of cards) settling.delete(card);
  lockButtons();
}

/**
 * An HTML answer of the server. It is empty if there is none.
 * @param {string} url
 * @param {RequestInit} [options]
 */
async function fetchHtml(url, options) {
  const html = await fetch(url, options)
    .then((response) => response.text())
    .catch(() => "");
  return new DOMParser().parseFromString(html, "text/html");
}

/** @param {Document} fresh */
async function fetchOutcomes(fresh) {
  const missing = missingCards(fresh);
  if (Object.keys(missing).length === 0) return new Document();
  const headers = { "Content-Type": "application/json" };
  const options = { method: "POST", headers, body: JSON.stringify(missing) };
  return await fetchHtml(`/outcomes${new URL(import.meta.url).search}`, options);
}

/**
 * @param {Document} fresh
 * @param {Document} outcomes
 */
function show(fresh, outcomes) {
  const content = fresh.getElementById("live");
  update(() => {
    closeCards(outcomes);
    if (!content) return;
    // Morphing can move whole parts of the fresh page here, which must not bring cards along.
    const cards = allCards(fresh);
    for (const card of cards) card.remove();
    morph(live, content);
    lockBriefly(addCards(cards));
  });
  lockButtons();
  if (!content) return say(fresh.querySelector(".sentence")?.textContent ?? OFFLINE);
  if (notice.textContent === OFFLINE) notice.replaceChildren();
  document.title = fresh.title;
  follow();
}

async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isStale) {
    isStale = false;
    const began = performance.now();
    const fresh = await fetchHtml(location.href);
    show(fresh, await fetchOutcomes(fresh));
    // A long run's page costs more to make, and watching must not slow the run.
    await sleep(Math.min(POLL_MS, REST_MS + 3 * (performance.now() - began)));
  }
  isRefreshing = false;
}

/** Listens to a running run. A hidden tab does not, since a browser has few connections to spare. */
function follow() {
  const address = document.hidden ? undefined : eventsAddress();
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
  const card = form.closest(".ask");
  // An update that began before the decision still has the call as waiting.
  if (card) card.classList.add("sent");
  else form.reset();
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

document.addEventListener("click", (event) => {
  const target = /** @type {Element} */ (event.target);
  // The first click of a double click may have followed a link to here.
  if (event.detail > 1 && target.closest(".ask button")) event.preventDefault();
  if (target.closest("#clear")) {
    removeClosedCards();
    releaseSpace();
    lockBriefly(allCards());
    refresh();
  }
});

document.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target instanceof HTMLTextAreaElement) {
    target.form?.requestSubmit();
  }
});

document.addEventListener("visibilitychange", () => (document.hidden ? hangUp() : refresh()));
// A hidden tab goes on asking, as slowly as the browser likes, so that its title counts the inbox.
setInterval(refresh, POLL_MS);
// An address such as /runs/last could name another run by the next update.
const path = document.getElementById("heading")?.dataset.path;
if (path) history.replaceState(null, "", path + location.search + location.hash);
update(placeCards);
lockBriefly(allCards());
follow();
