// The inbox checks new conversations unasked, and shows what it found once that is done.

import { NEWS } from "./studio.js";

const atFirst = document.getElementById("scoring");

if (atFirst) {
  atFirst.querySelector("[data-start]")?.click();
  const watcher = new MutationObserver(reloadWhenScored);
  watcher.observe(document.getElementById("main"), { childList: true, subtree: true });
  document.addEventListener("close", reloadWhenScored, true);
}

/** A dialog that is open may hold typed text, and a notice may offer an Undo, so both are kept. */
function reloadWhenScored() {
  if (atFirst.isConnected || document.querySelector("#scoring[data-poll], dialog[open]")) return;
  const undo = document.querySelector(".toast [data-post]");
  if (undo) {
    const said = undo.previousElementSibling.firstChild.textContent;
    sessionStorage.setItem(NEWS, JSON.stringify({ said, undo: undo.dataset.post }));
  }
  location.reload();
}
