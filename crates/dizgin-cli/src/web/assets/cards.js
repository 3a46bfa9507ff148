// The cards of waiting calls. No change may move another call's button under the pointer, so a
// card keeps its content and its size until the person clears it, and a new one goes at the end.

// A page with this many cards takes no more, which bounds its size and the cost of an update.
const MOST_CARDS = 200;

/** @param {ParentNode} page */
export const allCards = (page = document) =>
  /** @type {HTMLElement[]} */ ([...page.querySelectorAll(".ask")]);

/** @param {Element} card */
export const isOpen = (card) => !card.matches(".closed");

/** @param {Element} card */
const reasonOf = (card) => /** @type {HTMLInputElement} */ (card.querySelector("[name=reason]"));

/** On a run's page cards join the timeline, so that the run goes on below them. */
const list = () => document.getElementById("timeline") ?? document.getElementById("cards");

/** Moves the cards that the page came with to where later ones will go. */
export function placeCards() {
  if (list()?.id !== "cards") list()?.append(...allCards());
}

/**
 * The open cards that a fresh page lacks, by run. Their calls may still wait: on another page of
 * the inbox, or in a run that is busy with an earlier call.
 * @param {Document} fresh
 */
export function missingCards(fresh) {
  const missing = allCards().filter((card) => isOpen(card) && !fresh.getElementById(card.id));
  const named = missing.map(({ id, dataset }) => ({ id, run: dataset.run, call: dataset.call }));
  return Object.groupBy(named, ({ run }) => run ?? "");
}

/**
 * Shows the server's outcomes on their cards.
 * @param {Document} outcomes
 */
export function closeCards(outcomes) {
  for (const outcome of outcomes.querySelectorAll("[data-card]")) {
    const card = document.getElementById(outcome.getAttribute("data-card") ?? "");
    if (card) setOutcome(card, outcome, true);
  }
}

/**
 * Adds those of a fresh page's cards that are new at the end, and returns them.
 * @param {HTMLElement[]} fresh
 */
export function addCards(fresh) {
  const [shown, arrived] = [allCards(), /** @type {HTMLElement[]} */ ([])];
  for (const card of fresh) {
    const old = document.getElementById(card.id);
    if (!old) arrived.push(card);
    // The same question can be asked again, as when a preview changes and changes back.
    else if (!isOpen(old)) setOutcome(old, card.querySelector(".outcome"), false);
  }
  const added = arrived.slice(0, Math.max(0, MOST_CARDS - shown.length));
  for (const card of added) {
    list()?.append(card);
    const replaced = shown.findLast((old) => old.dataset.call === card.dataset.call);
    if (replaced) reasonOf(card).value = reasonOf(replaced).value;
  }
  document.body.classList.toggle("full", added.length < arrived.length);
  return added;
}

export function removeClosedCards() {
  for (const card of allCards()) if (!isOpen(card)) card.remove();
}

/**
 * @param {Element} card
 * @param {Element | null} outcome
 * @param {boolean} isClosed
 */
function setOutcome(card, outcome, isClosed) {
  // The element stays, since a screen reader announces only a change inside it.
  card.querySelector(".outcome")?.replaceChildren(...(outcome?.childNodes ?? []));
  card.classList.toggle("closed", isClosed);
  card.classList.remove("sent");
  reasonOf(card).readOnly = isClosed;
}
