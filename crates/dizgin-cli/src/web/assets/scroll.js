// Keeps cards at their place on the screen while the page around them changes.

import { allCards, isOpen } from "./cards.js";

const root = document.documentElement;

/** Space above the page's content, in pixels. It makes up for what scrolling cannot. */
let topGap = 0;

/** @param {DOMRect} box */
const isInView = (box) => box.bottom > 0 && box.top < innerHeight;

/** @param {number} pixels */
function setTopGap(pixels) {
  topGap = pixels;
  root.style.setProperty("--top-gap", `${pixels}px`);
}

/**
 * A browser scrolls back when a page gets too short for its position. This keeps it long enough.
 * @param {number} position
 */
function reserveHeight(position) {
  root.style.setProperty("--min-height", `${Math.ceil(position) + root.clientHeight}px`);
}

/**
 * Changes the page, and then undoes any move of the cards on the screen. Browsers' own scroll
 * anchoring is not enough: it is off at the top of a page, and need not pick a card.
 * @param {() => void} change
 * @param {boolean} isLive Whether a reader who is at the end of the page should stay there.
 */
export function changeInPlace(change, isLive) {
  const cards = allCards();
  const boxes = new Map(cards.map((card) => [card, card.getBoundingClientRect()]));
  // The timeline can grow between two cards. Then the one that can be decided must stay.
  const anchors = [...cards.filter(isOpen), ...cards.toReversed()];
  const wasAtEnd = scrollY > 0 && scrollY + innerHeight >= root.scrollHeight - 8;
  if (cards.length > 0) reserveHeight(scrollY);
  change();
  for (const card of anchors) {
    const [before, after] = [boxes.get(card), card.getBoundingClientRect()];
    if (before && (isInView(before) || isInView(after))) return shift(after.top - before.top);
  }
  if (isLive && wasAtEnd) scrollToEnd();
}

/**
 * Moves the content up on the screen.
 * @param {number} pixels
 */
function shift(pixels) {
  if (pixels === 0) return;
  const exact = scrollY + pixels - topGap;
  const position = Math.max(0, Math.ceil(exact));
  setTopGap(position - exact);
  reserveHeight(position);
  scrollTo(scrollX, position);
}

/** Stops short of the buttons of a waiting call, which could land under the pointer. */
function scrollToEnd() {
  const buttons = allCards().find(isOpen)?.querySelector(".actions");
  const distance = buttons ? buttons.getBoundingClientRect().top - innerHeight : root.scrollHeight;
  scrollBy(0, Math.max(0, distance));
}

/** Gives back the space that kept cards in place. */
export function releaseSpace() {
  setTopGap(0);
  root.style.removeProperty("--min-height");
}
